#include "model/owner.h"

#include <fmt/core.h>

#include <cstring>

#include "base/text.h"

namespace livebytes {
namespace {

std::string title_with(const Process& process, std::string_view more) {
  return fmt::format("{} ({}{}{})", printable(process.comm), process.pid,
                     process.rank ? fmt::format(", rank {}", *process.rank) : "", more);
}

}  // namespace

Charge charge_of(const Process& process) {
  Charge charge;
  const std::uint64_t anonymous = std::min(process.anonymous_bytes, process.rss_bytes);
  charge[ChargePart::kAnonymous] = anonymous;
  charge[ChargePart::kShared] = std::min(process.shared_bytes, process.rss_bytes - anonymous);
  // A recording from before threads were counted does not tell files from shared memory.
  charge[process.threads == 0 ? ChargePart::kOther : ChargePart::kCache] = process.rss_bytes - total_of(charge);
  charge[ChargePart::kKernel] = process.page_table_bytes;
  return charge;
}

Levels levels_of(const Process& process) {
  Levels levels;
  levels[Level::kAnonymous] = process.anonymous_bytes + process.swapped_bytes;
  levels[Level::kShared] = process.shared_bytes;
  levels[Level::kAddressSpace] = process.writable_bytes;
  levels[Level::kKernel] = process.page_table_bytes;
  return levels;
}

Levels levels_of(const Cgroup& cgroup) {
  Levels levels;
  levels[Level::kAnonymous] = cgroup.parts[ChargePart::kAnonymous] + cgroup.swapped_bytes;
  levels[Level::kShared] = cgroup.parts[ChargePart::kShared];
  levels[Level::kKernel] = cgroup.parts[ChargePart::kKernel];
  levels[Level::kSocket] = cgroup.parts[ChargePart::kSocket];
  // The other part is mostly the error of counters that lag.
  const std::uint64_t droppable = cgroup.reclaimable_bytes + cgroup.parts[ChargePart::kOther];
  levels[Level::kUnreclaimable] = cgroup.usage_bytes - std::min(cgroup.usage_bytes, droppable);
  return levels;
}

std::string title_of(const Process& process) { return title_with(process, ""); }

std::string full_title_of(const Process& process) {
  constexpr std::size_t kShortId = 12;
  const std::string id = printable(process.container.substr(0, kShortId));
  return title_with(process, id.empty() ? "" : ", container " + id);
}

std::string title_of(const Cgroup& cgroup) { return "cgroup " + printable(cgroup.path); }

std::string name_of_signal(int number) {
  const char* name = ::sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

std::string state_of(const Process& process) {
  if (!process.exit) return "running";
  const Exit& exit = *process.exit;
  if (exit.oom_killed) return "killed: out of memory";
  if (exit.signal) return "killed by " + name_of_signal(*exit.signal);
  return exit.code ? fmt::format("exited with status {}", *exit.code) : "ended";
}

std::uint64_t number_of(const Owner& owner) {
  constexpr std::uint64_t kFirstCgroup = 1 << 30;
  const std::uint64_t id = std::visit([](auto held) { return static_cast<std::uint32_t>(held); }, owner);
  return std::holds_alternative<CgroupId>(owner) ? kFirstCgroup + id : id;
}

}  // namespace livebytes
