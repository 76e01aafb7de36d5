// An ELF file, through all that is read of a target's binary.
#include "base/files.h"
#include "elf/symbol_table.h"
#include "python/interpreter.h"
#include "sources/bpf/plan/probe_plan.h"
#include "symbols/symbolizer.h"
#include "tests/fuzz/targets.h"
#include "unwind/unwind_table.h"

namespace livebytes::fuzz {

UniqueFd file_holding(Bytes bytes) { return make_memory_file("input", as_text(bytes)).take(); }

void binary(Bytes input) {
  constexpr std::size_t kAddresses = 16;
  auto opened = open_binary(file_holding(input), "/input.so", "/proc/self/no-such-root");
  if (!opened) return;
  // One input serves as both halves of split DWARF.
  if (opened->file.section(".debug_cu_index")) opened->package = ElfFile::open(file_holding(input)).take();
  const auto file = std::make_shared<const Binary>(opened.take());
  static PlanOptions options{.views = {View::kHeap, View::kPython, View::kTensor, View::kDevice, View::kPinned}};
  options.return_probes = input.size() % 2 == 0;
  for (const PlannedProbe& planned : plan_probes(*file, options).probes) {
    require(planned.offset < input.size(), "a probe lies within its file");
  }
  (void)build_unwind_table(file->file);
  (void)find_interpreter(*file);
  std::vector<std::uint64_t> addresses;
  (void)for_each_symbol(file->debug_or_file(), [&](const Symbol& symbol) {
    if (symbol.function && addresses.size() < kAddresses) addresses.push_back(symbol.address + symbol.size / 2);
  });
  Symbolizer symbolizer(file, false);
  for (const std::uint64_t address : addresses)
    require(!symbolizer.frames_at(address).empty(), "an address has a frame");
  for (const Warning& warning : symbolizer.warnings()) require(!warning.remedy.empty(), "a warning has a remedy");
}

}  // namespace livebytes::fuzz
