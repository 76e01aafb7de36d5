// Whether a process moves while its census is taken, and what its threads may hold unseen.
#pragma once

#include "census/census.h"

namespace livebytes {

enum class Motion : std::uint8_t {
  kMoving,
  kStill,    // but a thread may be in the middle of malloc or free
  kSettled,  // every thread waits in a system call
};

// Watches from when it is made. `subject` must outlive it.
class MotionWatch {
 public:
  explicit MotionWatch(const CensusSubject& subject)
      : subject_(subject), cpu_time_(subject.cpu_time ? subject.cpu_time() : std::nullopt) {}

  // For threads that have just been read.
  [[nodiscard]] Motion motion_given(std::span<const ThreadState> threads) const;
  // Reads the threads anew.
  [[nodiscard]] bool has_moved() const;

 private:
  [[nodiscard]] bool has_run() const { return subject_.cpu_time && (!cpu_time_ || subject_.cpu_time() != cpu_time_); }

  const CensusSubject& subject_;
  std::optional<Duration> cpu_time_;
};

// `modules` has the code that tells whether a stopped thread was waiting.
std::vector<ThreadState> threads_of(const CensusSubject& subject, Modules& modules);

std::size_t count_unseen_registers(std::span<const ThreadState> threads);
// Whether the thread whose own storage has this address is known to wait.
bool waits_at(std::uint64_t address, std::span<const ThreadState> threads);

}  // namespace livebytes
