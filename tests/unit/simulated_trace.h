// A trace of one made-up process, which is judged at each snapshot as a live one is.
#pragma once

#include "analysis/rss_account.h"
#include "tests/unit/snapshot_builder.h"
#include "verdicts/verdicts.h"

namespace livebytes::test {

class SimulatedTrace {
 public:
  static constexpr Duration kInterval = std::chrono::seconds(5);

  SimulatedTrace() {
    now_.views = {View::kHeap, View::kMapped, View::kResident};
    now_.elapsed = {};
    process().views = {now_.views.begin(), now_.views.end()};
    process().heap_probed = true;
    process().threads = 1;
    take(100 << 20);
  }

  Process& process() { return now_.processes[0]; }
  Snapshot& snapshot() { return now_; }

  Cgroup& confine(std::uint64_t limit) {
    process().cgroup = process().limiting_cgroup = CgroupId{1};
    return now_.cgroups.emplace_back(Cgroup{.id = CgroupId{1}, .path = "/job", .limit_bytes = limit});
  }

  std::size_t add_row(Frames stack_frames, View view = View::kHeap) {
    add_stack(now_, 0, 0, std::move(stack_frames)).view = view;
    return now_.stacks.size() - 1;
  }
  std::size_t add_row(const std::string& function, View view = View::kHeap) {
    return add_row({frame(function, "server.cpp", 12), frame("main")}, view);
  }

  // These two change only the table, and `take` only what the kernel charges.
  void allocate(std::size_t row, std::uint64_t bytes) {
    Stack& stack = now_.stacks[row];
    stack.live_bytes += bytes;
    stack.allocated_bytes += bytes;
    ++stack.live_count;
    ++stack.allocated_count;
    if (stack.view == View::kHeap) process().heap_allocated_bytes += bytes;
  }
  void release(std::size_t row, std::uint64_t bytes) { now_.stacks[row].live_bytes -= bytes; }
  void take(std::uint64_t bytes) {
    process().rss_bytes = process().anonymous_bytes += bytes;
    process().writable_bytes += bytes;
  }
  void leak(std::size_t row, std::uint64_t bytes) {
    allocate(row, bytes);
    take(bytes);
  }

  // Ends an interval, and returns its findings.
  std::vector<Finding> next() {
    now_.elapsed += kInterval;
    for (Cgroup& cgroup : now_.cgroups) {
      cgroup.parts[ChargePart::kAnonymous] = process().anonymous_bytes;
      cgroup.reclaimable_bytes = cgroup.parts[ChargePart::kCache];
      cgroup.usage_bytes = total_of(cgroup.parts);
    }
    judged_ = now_;
    // As serve does.
    if (now_.elapsed % std::chrono::minutes(15) == Duration())
      history_.forget_before(now_.elapsed - std::chrono::hours(1));
    history_.add(judged_);
    account_for_rss(judged_);
    judge_.judge(history_, judged_);
    return judged_.findings;
  }

  // Returns the findings of the last interval.
  std::vector<Finding> run(
      int intervals, const std::function<void()>& work = [] {}) {
    for (int interval = 0; interval < intervals; ++interval) {
      work();
      next();
    }
    return judged_.findings;
  }

  [[nodiscard]] const Snapshot& judged() const { return judged_; }

 private:
  Snapshot now_ = server_snapshot();
  Snapshot judged_;
  History history_;
  Judge judge_;
};

}  // namespace livebytes::test
