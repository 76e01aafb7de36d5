#include "sources/bpf/kernel/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/files.h"
#include "base/units.h"
#include "base/wakeup.h"
#include "process/shadow_stack.h"
#include "sources/bpf/kernel/multi_link.h"

namespace livebytes {
namespace {

// Grace periods that are waited for together cost no more than one. Each thread takes off about 8 links a second, and
// together they must keep up with a shell that starts hundreds of children a second.
constexpr std::size_t kMaxDetachThreads = 128;

}  // namespace

Uprobes::~Uprobes() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : detach_threads_) thread.join();
}

Result<std::uint32_t> Uprobes::number_of(const lb_point& point) {
  static_assert(std::has_unique_object_representations_v<lb_point>);
  std::string bytes(reinterpret_cast<const char*>(&point), sizeof(point));
  if (const auto known = point_numbers_.find(bytes); known != point_numbers_.end()) return known->second;
  const auto number = static_cast<std::uint32_t>(point_numbers_.size());
  if (number == LB_MAX_POINTS) {
    return Error("no more than " + format_count(LB_MAX_POINTS) + " kinds of probe can be used")
        .with_hint("restart livebytes");
  }
  if (bpf_map_update_elem(programs_.map("points"), &number, &point, 0) != 0)
    return Error::from_errno(errno, "record a probe");
  return point_numbers_[std::move(bytes)] = number;
}

bool Uprobes::uses_perf_events(Anchor anchor) const {
  // A multi link always goes through the first thread.
  return !programs_.features().multi_links || anchor.tid != anchor.pid;
}

Result<std::vector<Link>> Uprobes::attach(int file, std::span<const PlannedProbe> probes, Anchor anchor,
                                          std::size_t others) {
  if (anchor.tid <= 0) return Error("cannot attach probes without a process");
  if (programs_.features().breaks_shadow_stacks && std::ranges::any_of(probes, &PlannedProbe::probes_return) &&
      may_use_shadow_stack(anchor.tid)) {
    return Error("a return probe would crash a process with a shadow stack on this kernel")
        .with_hint("use Linux 6.11 or later, or --disable return-probes");
  }
  std::vector<Link> links;
  const std::string path = path_of_descriptor(file);
  const Status attached = uses_perf_events(anchor) ? attach_perf_events(path, probes, anchor.tid, links)
                                                   : attach_multi_links(path, probes, anchor.pid, others == 0, links);
  if (attached) return links;
  detach(std::move(links));
  return attached.error();
}

// Both ways attach frees first and entries last, so that no block is seen whose end would not be.
Status Uprobes::attach_perf_events(const std::string& path, std::span<const PlannedProbe> probes, int tid,
                                   std::vector<Link>& links) {
  const auto attach_one = [&](const PlannedProbe& planned, bool at_return) -> Status {
    const std::uint32_t number = LB_TRY(number_of(planned.point));
    const bpf_uprobe_opts options{
        .sz = sizeof(options), .bpf_cookie = programs_.features().cookies ? number : 0, .retprobe = at_return};
    const bpf_program* program = programs_.program(at_return ? "perf_return" : "perf_entry");
    bpf_link* link = bpf_program__attach_uprobe_opts(program, tid, path.c_str(), planned.offset, &options);
    if (!link) {
      const Error error = Error::from_errno(errno, "attach probes");
      return error.code() == EACCES ? error.with_hint("perf-event probes need CAP_SYS_ADMIN") : error;
    }
    links.emplace_back().perf.reset(link);
    return {};
  };
  for (const PlannedProbe& planned : probes) LB_TRY(attach_one(planned, planned.probes_return()));
  for (const PlannedProbe& planned : probes) {
    if (planned.probes_return()) LB_TRY(attach_one(planned, false));
  }
  return {};
}

Status Uprobes::attach_multi_links(const std::string& path, std::span<const PlannedProbe> probes, int pid, bool alone,
                                   std::vector<Link>& links) {
  const auto attach_group = [&](const char* program, std::uint32_t type, bool returning, bool at_return) -> Status {
    MultiLinkRequest request{bpf_program__fd(programs_.program(program)), type, path, {}, {}, pid, at_return};
    for (const PlannedProbe& planned : probes) {
      if (planned.probes_return() != returning) continue;
      request.offsets.push_back(planned.offset);
      request.cookies.push_back(LB_TRY(number_of(planned.point)));
    }
    if (!request.offsets.empty()) links.push_back({.multi = LB_TRY(create_multi_link(request))});
    return {};
  };
  LB_TRY(attach_group("multi", kAttachMulti, false, false));
  // At each hit the kernel grows an array for every other process's session link, which takes quadratic time.
  if (alone && programs_.features().session_links) return attach_group("session", kAttachSession, true, false);
  LB_TRY(attach_group("multi", kAttachMulti, true, true));
  return attach_group("multi", kAttachMulti, true, false);
}

void Uprobes::detach(std::vector<Link> links) {
  const std::lock_guard lock(mutex_);
  for (Link& link : links) closing_.push_back(std::move(link));
  for (std::size_t ready = idle_threads_; ready < closing_.size() && detach_threads_.size() < kMaxDetachThreads;
       ++ready) {
    try {
      const SignalsBlocked blocked;
      detach_threads_.emplace_back([this] { close_links(); });
    } catch (const std::system_error&) {
      break;  // a limit on tasks; the threads that there are will get to the rest
    }
  }
  for (std::size_t count = 0; count < links.size(); ++count) wake_.notify_one();
}

void Uprobes::close_links() {
  while (true) {
    Link link;
    std::unique_lock lock(mutex_);
    ++idle_threads_;
    wake_.wait(lock, [&] { return stopping_ || !closing_.empty(); });
    --idle_threads_;
    if (closing_.empty()) return;
    link = std::move(closing_.front());
    closing_.pop_front();
  }
}

Status Uprobes::describe(std::uint32_t slot, std::uint64_t address, const lb_point& point) {
  if (programs_.features().cookies) return {};
  const lb_point_key key{address, slot};
  const std::uint32_t number = LB_TRY(number_of(point));
  if (bpf_map_update_elem(programs_.map("probe_by_address"), &key, &number, 0) == 0) return {};
  return Error::from_errno(errno, "record a probe").with_hint("trace fewer processes at once");
}

void Uprobes::forget(std::uint32_t slot, std::uint64_t address) {
  const lb_point_key key{address, slot};
  if (!programs_.features().cookies) bpf_map_delete_elem(programs_.map("probe_by_address"), &key);
}

}  // namespace livebytes
