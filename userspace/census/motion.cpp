#include "census/motion.h"

#include <algorithm>

#include "base/byte_reader.h"

namespace livebytes {

Motion MotionWatch::motion_given(std::span<const ThreadState> threads) const {
  const bool all_wait = std::ranges::all_of(
      threads, [&](const ThreadState& thread) { return thread.is_waiting || thread.tid == subject_.crashed_thread; });
  // The CPU time of a thread that is running now is added up only at the next tick.
  if (has_run() || (subject_.cpu_time && !all_wait)) return Motion::kMoving;
  return all_wait ? Motion::kSettled : Motion::kStill;
}

bool MotionWatch::has_moved() const {
  return has_run() || (subject_.cpu_time && !std::ranges::all_of(subject_.threads(), &ThreadState::is_waiting));
}

std::vector<ThreadState> threads_of(const CensusSubject& subject, Modules& modules) {
  std::vector<ThreadState> threads = subject.threads();
  // arm64's kernel forgets a thread's system call as it stops it, and leaves it at or after that instruction.
  constexpr std::uint32_t kSystemCall = 0xd4000001;
  for (ThreadState& thread : threads) {
    if (thread.cpu != Cpu::kArm64 || subject.cpu_time) continue;
    const std::vector<std::uint8_t> code = modules.read(thread.pc - sizeof(kSystemCall), 2 * sizeof(kSystemCall));
    for (ByteReader reader(code); !reader.done();) thread.is_waiting |= reader.read<std::uint32_t>() == kSystemCall;
  }
  return threads;
}

// Across a call, only those that the callee saves hold anything.
std::size_t count_unseen_registers(std::span<const ThreadState> threads) {
  constexpr bool kIsX86 = kHostCpu == Cpu::kX86;
  constexpr std::size_t kSaved = kIsX86 ? 6 : 11, kAll = kIsX86 ? 15 : 30;
  std::size_t count = threads.empty() ? kAll : 0;
  for (const ThreadState& thread : threads) count += !thread.registers.empty() ? 0 : thread.is_waiting ? kSaved : kAll;
  return count;
}

bool waits_at(std::uint64_t address, std::span<const ThreadState> threads) {
  constexpr std::uint64_t kNear = 32 << 10;
  const auto is_near = [&](const ThreadState& thread) { return thread.thread_pointer - address + kNear < 2 * kNear; };
  const auto thread = std::ranges::find_if(threads, is_near);
  return std::ranges::count_if(threads, is_near) == 1 && thread->is_waiting;
}

}  // namespace livebytes
