// Any bytes as a core file, and as its notes. Its binaries are the kept inputs of the `binary` target.
#include "census/core_census.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {

void core(Bytes input) {
  for (const Cpu cpu : {Cpu::kX86, Cpu::kArm64}) {
    CoreNotes notes;
    notes.add(input, cpu);
    require(!notes.signal || !notes.threads.empty(), "a signal was taken by a thread");
  }
  const auto file = CoreFile::open(file_holding(input), LIVEBYTES_TESTS_FOLDER "/fuzz/inputs/binary");
  if (!file) return;
  require((*file)->anonymous_bytes() <= input.size(), "a core has no more memory than bytes");
  std::uint64_t end = 0;
  for (const Mapping& mapping : (*file)->mappings().take())
    require(std::exchange(end, mapping.end) <= mapping.start, "mappings are in order, and apart");
  CensusProgress progress;
  (void)take_census_of_core(**file, {.most_bytes = 64 << 20}, progress);
}

}  // namespace livebytes::fuzz
