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

std::string title_of(const Process& process) { return title_with(process, ""); }

std::string full_title_of(const Process& process) {
  constexpr std::size_t kShortId = 12;
  const std::string id = printable(process.container.substr(0, kShortId));
  return title_with(process, id.empty() ? "" : ", container " + id);
}

std::string title_of(const Cgroup& cgroup) { return "cgroup " + printable(cgroup.path); }

std::string state_of(const Process& process) {
  if (!process.exit) return "running";
  const Exit& exit = *process.exit;
  if (exit.oom_killed) return "killed: out of memory";
  if (exit.signal) {
    const char* name = ::sigabbrev_np(*exit.signal);
    return name != nullptr ? fmt::format("killed by SIG{}", name) : fmt::format("killed by signal {}", *exit.signal);
  }
  return exit.code ? fmt::format("exited with status {}", *exit.code) : "ended";
}

std::uint64_t number_of(const Owner& owner) {
  constexpr std::uint64_t kFirstCgroup = 1 << 30;
  const std::uint64_t id = std::visit([](auto held) { return static_cast<std::uint32_t>(held); }, owner);
  return std::holds_alternative<CgroupId>(owner) ? kFirstCgroup + id : id;
}

}  // namespace livebytes
