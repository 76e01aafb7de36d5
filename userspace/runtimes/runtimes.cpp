#include "runtimes/runtimes.h"

#include <fmt/core.h>

#include "base/text.h"
#include "elf/symbol_table.h"
#include "golang/version.h"
#include "process/procfs.h"
#include "runtimes/go_heap.h"
#include "runtimes/hotspot.h"
#include "runtimes/v8_heap.h"

namespace livebytes {
namespace {

std::optional<MappedFile> open_mapped(const ProcessImage& process, const Mapping& mapping) {
  auto descriptor = process.open_file(mapping);
  auto file = descriptor ? ElfFile::open(descriptor.take()) : descriptor.error();
  const auto bias = file ? file->bias_of(mapping.start, mapping.end, mapping.offset) : std::nullopt;
  return bias ? std::optional(MappedFile{mapping.path, file.take(), *bias}) : std::nullopt;
}

bool holds_v8(const ElfFile& file) {
  // No smaller file has room for it, which spares reading the symbols of most programs.
  constexpr std::uint64_t kLeastBytes = 16 << 20;
  bool holds = false;
  if (file.size() >= kLeastBytes)
    (void)for_each_symbol(file, [&](const Symbol& symbol) { holds |= symbol.name.starts_with("_ZN2v87Isolate"); });
  return holds;
}

}  // namespace

std::optional<FoundRuntime> find_runtime(const ProcessImage& process, bool only_in_libraries) {
  const auto mappings = process.mappings();
  if (!mappings) return std::nullopt;
  bool is_program = !only_in_libraries;
  for (const Mapping& mapping : *mappings) {
    if (!is_file_code(mapping)) continue;
    const std::string_view name = base_name(mapping.path);
    if (name.starts_with("libnode.so")) return FoundRuntime{Runtime::kV8, read_v8()};
    const bool is_jvm = name == "libjvm.so";
    auto mapped = std::exchange(is_program, false) || is_jvm ? open_mapped(process, mapping) : std::nullopt;
    if (!mapped) continue;
    if (is_jvm) return FoundRuntime{Runtime::kJvm, read_hotspot(std::move(*mapped))};
    if (golang::holds_go(mapped->file)) return FoundRuntime{Runtime::kGo, read_go(std::move(*mapped))};
    if (holds_v8(mapped->file)) return FoundRuntime{Runtime::kV8, read_v8()};
  }
  return std::nullopt;
}

Result<std::optional<RuntimeReading>> read_runtime(RuntimeReader& reader, const ProcessImage& process) {
  ReadingProgress progress;
  Memory memory(process, progress);
  LB_TRY(memory.refresh());
  auto reading = reader.read(memory);
  LB_TRY(memory.status());
  return reading;
}

std::optional<Warning> why_no_jit_frames(const RuntimeReading& reading, int pid, int tid) {
  const Runtime runtime = reading.heap.runtime;
  if (runtime == Runtime::kGo || (!reading.lacks_frame_pointers && open_perf_map(tid))) return std::nullopt;
  if (runtime == Runtime::kV8)
    return Warning{"its stacks have no JavaScript frames, as it writes no perf map",
                   std::string(kJavaScriptFramesRemedy)};
  if (reading.lacks_frame_pointers)
    return Warning{"its stacks lack Java frames, as it keeps no frame pointers", fmt::format(kJavaFramesRemedy, pid)};
  return Warning{"its Java frames have no names, as it has written no perf map",
                 fmt::format("run jcmd {} Compiler.perfmap", pid)};
}

Warning unreadable_heap(Runtime runtime, const Error& error) {
  return warning_from(fmt::format("{}'s heap cannot be read", info_of(runtime).title), error);
}

}  // namespace livebytes
