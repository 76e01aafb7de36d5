#include "census/corruption.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

// The rest mostly follow from the first.
constexpr std::size_t kMostDamageFindings = 4;

struct Neighbour {
  AddressRange range;
  Frames frames;
};

std::optional<Neighbour> block_before(std::uint64_t address, const Graph& graph, Paths& paths) {
  AddressRange range;
  std::uint32_t number = 0;
  graph.index().for_each_block([&](std::uint32_t block, std::uint64_t start, std::uint64_t size) {
    if (start < address) std::tie(range, number) = std::pair(AddressRange{start, start + size}, block);
  });
  if (range.size() == 0) return std::nullopt;
  return Neighbour{range, paths.frames_of(graph.path_of(number))};
}

// The bad value is left out, as it is some of the program's data.
std::string describe_damage(const Damage& damage) {
  const std::string freed =
      fmt::format("the freed block at {:#x} ({}, in {})", damage.address, format_bytes(damage.size), damage.list);
  switch (damage.kind) {
    case Damage::Kind::kHeader:
      return fmt::format("the header of the block at {:#x} has been overwritten", damage.address);
    case Damage::Kind::kTopHeader:
      return fmt::format("the header of the heap's free end, at {:#x}, has been overwritten", damage.address);
    case Damage::Kind::kLink:
      return "the link in " + freed + " has been overwritten";
    case Damage::Kind::kLoop:
      break;
  }
  return freed + " is on its list twice, as after a double free";
}

Finding finding_for(const Damage& damage, const std::optional<Neighbour>& before) {
  constexpr std::uint64_t kHeaderGap = 8;
  Finding finding{.kind = FindingKind::kHeapCorruption, .message = describe_damage(damage)};
  const bool is_header = damage.kind == Damage::Kind::kHeader || damage.kind == Damage::Kind::kTopHeader;
  const bool touches = before && damage.address - before->range.end <= kHeaderGap;
  if (damage.kind == Damage::Kind::kLink) finding.message += ", as by a write after it was freed";
  if (before && damage.address - before->range.end < kPageBytes) {
    finding.type = type_in(before->frames);
    finding.holder = holder_in(before->frames);
    finding.bytes = before->range.size();
    finding.message +=
        fmt::format("; the block {}before it is {}at {:#x} ({}){}{}", touches ? "" : "in use ",
                    finding.type.empty() ? "" : "the " + finding.type + " ", before->range.start,
                    format_bytes(before->range.size()), finding.holder.empty() ? "" : ", under " + finding.holder,
                    is_header && touches ? ", and has most likely been written past its end" : "");
    finding.stacks["before"] = {before->frames};
  }
  return finding;
}

bool may_be_in_allocator(const ThreadState& thread, Modules& modules, const Heap& heap) {
  const LoadedModule* module = modules.at(thread.pc);
  if (thread.is_waiting || module == nullptr) return !thread.is_waiting;
  // The main arena lies in the module that has the allocator's code.
  return module->range.contains(heap.state_address);
}

}  // namespace

void report_damage(const Heaps& heaps, const Scene& scene, Modules& modules, const Graph* graph, Paths& paths,
                   std::vector<Finding>& findings, std::vector<Warning>& warnings) {
  for (const Heap& heap : heaps.found) {
    if (heap.damage.empty()) continue;
    const bool is_busy = std::ranges::any_of(scene.threads, [&](const ThreadState& thread) {
      return thread.tid != scene.crashed_thread && may_be_in_allocator(thread, modules, heap);
    });
    for (const Damage& damage : heap.damage) {
      // A process with one thread takes no locks.
      const bool may_be_passing =
          is_busy && !scene.crashed_in_allocator && (damage.is_locked || scene.threads.size() == 1);
      if (may_be_passing) {
        warnings.push_back(
            {fmt::format("the heap makes no sense at {:#x}, but a thread may have been changing it", damage.address),
             "look again: damage stays where it is"});
      } else if (findings.size() < kMostDamageFindings) {
        findings.push_back(finding_for(damage, graph ? block_before(damage.address, *graph, paths) : std::nullopt));
      }
    }
  }
}

}  // namespace livebytes
