#include "census/core_census.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/units.h"
#include "model/names.h"
#include "process/code_mappings.h"
#include "symbols/symbolizer.h"
#include "symbols/thread_walker.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostThreadStacks = 4096;

// The core has it whole, as it is the code of another kernel than ours.
std::optional<LoadedModule> read_vdso(const CoreFile& core, Memory& memory) {
  constexpr std::uint64_t kMostVdsoBytes = 1 << 20;
  const Mapping* mapping = core.notes().vdso == 0 ? nullptr : memory.mapping_at(core.notes().vdso);
  if (!mapping || mapping->end - mapping->start > kMostVdsoBytes) return std::nullopt;
  std::vector<std::uint8_t> bytes(mapping->end - mapping->start);
  // A page of zeros may be a hole in the core.
  for (std::uint64_t offset = 0; offset < bytes.size(); offset += kPageBytes)
    (void)core.read(mapping->start + offset, std::span(bytes).subspan(offset, kPageBytes));
  auto file = make_memory_file("vdso", {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  auto binary = file ? open_binary(file.take(), kVdsoPath, core.root()) : file.error();
  if (!binary) return std::nullopt;
  return LoadedModule{.range = {mapping->start, mapping->end},
                      .bias = mapping->start,
                      .binary = std::make_shared<Binary>(binary.take())};
}

std::vector<Stack> read_thread_stacks(const CoreFile& core, Memory& memory, std::vector<Warning>& warnings) {
  Modules modules(core);
  modules.refresh(memory);
  if (auto vdso = read_vdso(core, memory)) modules.add(std::move(*vdso));
  std::vector<ThreadWalker::File> files;
  for (const LoadedModule& module : modules.all()) {
    if (module.binary && module.binary->file.cpu() == core.cpu()) files.push_back({&module.binary->file, module.bias});
  }
  ThreadWalker walker(files, [&](std::uint64_t address) {
    const auto word = memory.read<1>(address);
    return word ? std::optional(word->front()) : std::nullopt;
  });
  std::map<const LoadedModule*, Symbolizer> symbolizers;
  std::vector<Stack> rows;
  for (const ThreadState& thread : core.notes().threads) {
    if (rows.size() == kMostThreadStacks) break;
    const ThreadWalker::Walk walk = walker.walk(thread.registers, thread.pc);
    Frames frames;
    for (const std::uint64_t address : walk.addresses) {
      const LoadedModule* module = modules.at(address);
      const Frames named =
          module && module->binary
              ? symbolizers.try_emplace(module, module->binary, false).first->second.frames_at(address - module->bias)
              : Frames{std::make_shared<Frame>(Frame{.address = address})};
      frames.insert(frames.end(), named.begin(), named.end());
    }
    // A thread's own storage tops its stack, and the mapping may go on above that.
    const Mapping* stack = memory.mapping_at(thread.sp);
    const AddressRange above{thread.sp, stack ? stack->end : thread.sp};
    rows.push_back(
        {.id = StackId{rows.size()},
         .view = View::kThreads,
         .live_bytes = above.contains(thread.thread_pointer) ? thread.thread_pointer - thread.sp : above.size(),
         .live_count = 1,
         .complete = walk.complete,
         .frames = std::make_shared<Frames>(std::move(frames)),
         .labels = {{kThreadLabel, std::to_string(thread.tid)}}});
  }
  for (const auto& [module, symbolizer] : symbolizers) {
    for (Warning& warning : symbolizer.warnings()) add_once(warnings, std::move(warning));
  }
  return rows;
}

bool is_in_allocator(const Frames& frames) {
  FrameNames names;
  return std::ranges::any_of(frames, [&](const FrameRef& frame) {
    return names.of(frame).role == FrameRole::kAllocator || frame->function == "free" || frame->function == "cfree" ||
           frame->function.starts_with("_int_");
  });
}

}  // namespace

Result<Census> take_census_of_core(const CoreFile& core, const CensusOptions& options, CensusProgress& progress) {
  const CoreNotes& notes = core.notes();
  Memory memory(core, progress);
  LB_TRY(memory.refresh());
  std::vector<Warning> warnings;
  const std::vector<Stack> stacks = read_thread_stacks(core, memory, warnings);

  CensusSubject subject{.image = core, .threads = [&] { return notes.threads; }};
  if (core.missing_bytes() != 0) {
    subject.gap = Warning{"the core is cut short by " + format_bytes(core.missing_bytes()) +
                              ", so blocks and stacks may be missing, and no block is called unreachable",
                          "raise ulimit -c, or the limits of what collects cores, and see that the disk has room"};
  }
  if (notes.signal) {
    subject.crashed_thread = notes.threads.front().tid;
    subject.crashed_in_allocator = is_in_allocator(*stacks.front().frames);
  }
  Census census = LB_TRY(take_census(subject, options, progress));
  census.rows.insert(census.rows.end(), stacks.begin(), stacks.end());
  census.warnings.insert(census.warnings.end(), warnings.begin(), warnings.end());
  if (notes.signal) {
    const std::string name = name_of_signal(*notes.signal);
    census.findings.push_back({.kind = FindingKind::kFatalSignal,
                               .message = "killed by " + name,
                               .code = *notes.signal,
                               .code_name = name,
                               .stacks = {{"at", {*stacks.front().frames, subject.crashed_thread}}}});
  }
  return census;
}

}  // namespace livebytes
