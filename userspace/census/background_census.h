// Takes one census on a thread of its own, while the caller goes on or tells of its progress.
#pragma once

#include <thread>

#include "base/wakeup.h"
#include "census/live_census.h"

namespace livebytes {

class BackgroundCensus {
 public:
  explicit BackgroundCensus(std::function<Result<Census>(CensusProgress&)> take);
  BackgroundCensus(const BackgroundCensus&) = delete;
  BackgroundCensus& operator=(const BackgroundCensus&) = delete;
  // Cancels it.
  ~BackgroundCensus();

  [[nodiscard]] int done_fd() const { return done_.fd(); }
  [[nodiscard]] bool is_done() const { return is_readable(done_.fd()); }
  // Logs its progress every few seconds. Returns whether it is done, which it need not be once `interrupt_fd` is
  // readable or the deadline has come.
  bool wait(const std::string& title, std::uint64_t resident_bytes, int interrupt_fd,
            Duration deadline = Duration::max());
  // Once it is done.
  Result<Census> take() { return std::move(result_); }

 private:
  CensusProgress progress_;
  Wakeup done_;
  Result<Census> result_ = Error("it is not done");
  std::thread thread_;
};

// For the calling thread, so that a target which needs every CPU keeps them.
void yield_to_targets();

}  // namespace livebytes
