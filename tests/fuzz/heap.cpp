// A census of a captured core after some damage. The input picks the core, where it is cut, and the words to change.
#include "tests/fuzz/captured_heaps.h"
#include "tests/fuzz/damage.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

std::vector<std::uint64_t*> words_in_use(CapturedHeap& heap) {
  std::vector<std::uint64_t*> words;
  for (auto& [offset, page] : heap.pages) {
    for (std::uint64_t& word : page) {
      if (word != 0) words.push_back(&word);
    }
  }
  return words;
}

}  // namespace

void heap(Bytes input) {
  ByteReader reader(input);
  CapturedHeap captured = captured_heaps().at(reader.read<std::uint8_t>() % captured_heaps().size());
  const auto cut = reader.read<std::uint16_t>();
  if (cut % 8 == 7) captured.file_bytes = captured.file_bytes * cut / UINT16_MAX;
  damage_words(reader, words_in_use(captured));
  const auto core = captured.open();
  CensusProgress progress;
  const CensusOptions options{.most_bytes = cut % 8 == 6 ? 1U : 64U << 20};
  const Result<Census> census = core ? take_census_of_core(**core, options, progress) : core.error();
  if (!census) return;
  for (const Stack& row : census->rows)
    require(row.live_count != 0 && !row.frames->empty(), "a row has blocks and a name");
}

}  // namespace livebytes::fuzz
