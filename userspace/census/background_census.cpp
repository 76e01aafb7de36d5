#include "census/background_census.h"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/units.h"

namespace livebytes {

BackgroundCensus::BackgroundCensus(std::function<Result<Census>(CensusProgress&)> take) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this, take = std::move(take)] {
    result_ = take(progress_);
    // The index is made of small blocks, which glibc would keep.
    malloc_trim(0);
    done_.notify();
  });
}

BackgroundCensus::~BackgroundCensus() {
  progress_.cancelled = true;
  thread_.join();
}

bool BackgroundCensus::wait(const std::string& title, std::uint64_t resident_bytes, int interrupt_fd,
                            Duration deadline) {
  constexpr Duration kTellEvery = std::chrono::seconds(2);
  constexpr std::array kSteps{"finding blocks", "reading blocks", "following pointers"};
  for (Duration next = monotonic_now() + kTellEvery;
       !is_done() && !is_readable(interrupt_fd) && monotonic_now() < deadline;) {
    wait_readable({done_.fd(), interrupt_fd}, std::min(next, deadline));
    if (monotonic_now() < next || is_done()) continue;
    next = monotonic_now() + kTellEvery;
    const CensusProgress::Step step = progress_.step;
    const std::string amount =
        fmt::format(", {} of about {}", format_bytes(progress_.bytes), format_bytes(resident_bytes));
    log_line(fmt::format("{}: pass {}, {}{}", title, std::max(progress_.pass.load(), 1),
                         kSteps.at(static_cast<std::size_t>(step)),
                         step == CensusProgress::Step::kMarking ? "" : amount));
  }
  return is_done();
}

void yield_to_targets() {
  // Not the lowest: a read holds the lock on its target's mappings, and must get to finish.
  constexpr int kNiceness = 12;
  setpriority(PRIO_PROCESS, gettid(), std::max(getpriority(PRIO_PROCESS, gettid()), kNiceness));
}

}  // namespace livebytes
