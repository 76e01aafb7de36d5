#include "runtimes/go_heap.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "golang/version.h"
#include "runtimes/go_globals.h"
#include "runtimes/go_samples.h"
#include "symbols/symbolizer.h"

namespace livebytes {
namespace {

// The offsets of gcController's heapMarked, heapInUse, heapFree and mappedReady.
struct ControllerLayout {
  int since_release;
  std::size_t marked, in_use, free, mapped;
};
constexpr std::array kControllerLayouts{ControllerLayout{21, 152, 272, 288, 312},
                                        ControllerLayout{20, 128, 248, 264, 288},
                                        ControllerLayout{19, 184, 304, 320, 344}};
constexpr std::size_t kControllerWords = 44;

// Go reserves its heap and its goroutines' stacks in one run of 64 MiB arenas, far below where other memory is mapped.
// Unset if that run lacks room for `least_bytes`, as when something was in its way.
std::optional<std::uint64_t> resident_in_arenas(Memory& memory, std::uint64_t least_bytes) {
  constexpr std::uint64_t kArenaBytes = 64 << 20;
  for (const AddressRange& run : memory.anonymous().ranges()) {
    if (run.start % kArenaBytes != 0 || run.end % kArenaBytes != 0) continue;
    return run.size() >= least_bytes ? std::optional(memory.bytes_in_memory(run)) : std::nullopt;
  }
  return std::nullopt;
}

class GoReader : public RuntimeReader {
 public:
  GoReader(std::shared_ptr<const Binary> binary, std::uint64_t bias, golang::Version version, const GoGlobals& globals)
      : binary_(std::move(binary)),
        symbolizer_(binary_, false),
        samples_([this](std::uint64_t address) { return symbolizer_.frames_at(address - bias_); }),
        bias_(bias),
        version_(std::move(version)),
        globals_(globals),
        layout_(*std::ranges::find_if(kControllerLayouts,
                                      [&](const auto& layout) { return layout.since_release <= version_.release; })) {}

  Result<std::optional<RuntimeReading>> read(Memory& memory) override {
    const auto controller = memory.read<kControllerWords>(bias_ + globals_.controller);
    const auto field = [&](std::size_t offset) { return controller->at(offset / kWordBytes); };
    if (!controller || field(layout_.mapped) == 0) return std::optional<RuntimeReading>();
    RuntimeReading reading{.heap = {Runtime::kGo, version_.text}};
    ManagedLevels& levels = reading.heap.levels;
    levels.retained_bytes = field(layout_.marked);
    const std::uint64_t in_spans = field(layout_.in_use) + field(layout_.free);
    levels.side_bytes = field(layout_.mapped) - std::min(field(layout_.mapped), in_spans);
    // Go's own figure also counts pages that it has never touched.
    levels.resident_bytes = resident_in_arenas(memory, in_spans).value_or(field(layout_.mapped));
    if (levels.retained_bytes != std::exchange(last_retained_, levels.retained_bytes)) ++collections_;
    levels.collections = levels.full_collections = collections_;
    read_samples(memory, reading);
    return std::optional(std::move(reading));
  }

 private:
  void read_samples(Memory& memory, RuntimeReading& reading) {
    // A page that nothing has written to need not be in memory, and is as the file has it.
    const auto word = [&](std::uint64_t address) {
      const auto words = memory.read<1>(bias_ + address);
      return words ? words->front() : ByteReader(binary_->file.read_memory(address, kWordBytes)).read<std::uint64_t>();
    };
    const auto rate = static_cast<std::int64_t>(word(globals_.sample_rate));
    if (rate <= 0) {
      reading.warnings.push_back(
          {"Go takes no heap samples in it, so the go view has no stacks, only the heap's totals",
           "rebuild it with import _ \"net/http/pprof\", as the linker turns sampling off in a "
           "program that cannot write a profile; and leave runtime.MemProfileRate above 0"});
      return;
    }
    reading.heap.sample_bytes = rate;
    reading.rows = samples_.read(memory, word(globals_.buckets), rate);
    // So large a heap cannot have escaped every sample.
    constexpr std::uint64_t kSureSamples = 64;
    if (samples_.is_partial() ||
        (reading.rows.empty() && reading.heap.levels.retained_bytes / kSureSamples > reading.heap.sample_bytes)) {
      reading.warnings.push_back(
          {fmt::format("the go view lacks some of its samples, which are in swap, damaged, or beyond the first {}",
                       format_count(kMostGoBuckets)),
           "read its heap profile with go tool pprof"});
    }
  }

  std::shared_ptr<const Binary> binary_;
  Symbolizer symbolizer_;
  GoSamples samples_;
  std::uint64_t bias_;
  golang::Version version_;
  GoGlobals globals_;
  ControllerLayout layout_;
  std::uint64_t last_retained_ = 0;
  std::uint32_t collections_ = 0;
};

}  // namespace

Result<std::unique_ptr<RuntimeReader>> read_go(MappedFile program) {
  const golang::Version version = golang::version_of(program.file);
  if (!version.is_known()) {
    return Error(fmt::format("it was built by {}, and only Go 1.{} to 1.{} are known",
                             version.text.empty() ? "a Go before 1.18" : printable(version.text),
                             golang::kOldestRelease, golang::kNewestRelease))
        .with_hint("read its heap profile with go tool pprof");
  }
  const auto binary =
      std::make_shared<const Binary>(Binary{.path = std::move(program.path), .file = std::move(program.file)});
  const auto table = golang::FunctionTable::open(binary->file);
  if (!table) return Error("its table of functions is damaged or hidden");
  return std::unique_ptr<RuntimeReader>(
      std::make_unique<GoReader>(binary, program.bias, version, LB_TRY(find_go_globals(*table))));
}

}  // namespace livebytes
