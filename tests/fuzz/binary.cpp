// An ELF file, through all that is read of a target's binary.
#include "base/files.h"
#include "elf/symbol_table.h"
#include "python/interpreter.h"
#include "sources/bpf/plan/probe_plan.h"
#include "symbols/symbolizer.h"
#include "symbols/thread_walker.h"
#include "tests/fuzz/scratch_folder.h"
#include "unwind/unwind_table.h"

namespace livebytes::fuzz {
namespace {

// As for a core's thread, with the input as its stack too.
void walk_thread(const ElfFile& file, Bytes stack, std::span<const std::uint64_t> addresses) {
  const std::array files{ThreadWalker::File{&file, 0}};
  ThreadWalker walker(files, [&](std::uint64_t address) {
    return address < stack.size() ? std::optional(ByteReader(stack.subspan(address)).read<std::uint64_t>())
                                  : std::nullopt;
  });
  const std::vector<std::uint64_t> registers(file.cpu() == Cpu::kX86 ? 17 : 32, stack.size() / 2);
  for (const std::uint64_t address : addresses) (void)walker.walk(registers, address);
}

}  // namespace

UniqueFd file_holding(Bytes bytes) { return make_memory_file("input", as_text(bytes)).take(); }

void binary(Bytes input) {
  constexpr std::size_t kAddresses = 16;
  // It is also the debug file, the dwz file and the .dwo file that it names so.
  const ScratchFolder root;
  root.write("other", as_text(input));
  auto opened = open_binary(file_holding(input), "/input.so", root.path());
  if (!opened) return;
  // One input serves as both halves of split DWARF.
  if (opened->file.section(".debug_cu_index")) opened->package = ElfFile::open(file_holding(input)).take();
  const auto file = std::make_shared<const Binary>(opened.take());
  static PlanOptions options{.views = {View::kHeap, View::kPython, View::kTensor, View::kDevice, View::kPinned}};
  options.return_probes = input.size() % 2 == 0;
  options.check = input.size() % 3 == 0;
  options.min_size = input.size() % 5 == 0 ? 4096 : 0;
  options.labels_objects = input.size() % 7 == 0;
  for (const PlannedProbe& planned : plan_probes(*file, options).probes) {
    require(planned.offset < input.size(), "a probe lies within its file");
  }
  (void)build_unwind_table(file->file);
  (void)find_interpreter(*file);
  std::vector<std::uint64_t> addresses;
  (void)for_each_symbol(file->debug_or_file(), [&](const Symbol& symbol) {
    if (symbol.function && addresses.size() < kAddresses) addresses.push_back(symbol.address + symbol.size / 2);
  });
  walk_thread(file->file, input, addresses);
  Symbolizer symbolizer(file, false);
  for (const std::uint64_t address : addresses)
    require(!symbolizer.frames_at(address).empty(), "an address has a frame");
  for (const Warning& warning : symbolizer.warnings()) require(!warning.remedy.empty(), "a warning has a remedy");
}

}  // namespace livebytes::fuzz
