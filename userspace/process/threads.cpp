#include "process/threads.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <array>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// "running", or the call's number or -1, its six arguments if any, the stack pointer and the program counter.
void parse_system_call(std::string_view text, ThreadState& thread) {
  const auto number = parse_number<std::int64_t>(take_field(text, ' '));
  std::vector<std::uint64_t>& values = thread.call_arguments;
  while (text.starts_with("0x"))
    values.push_back(parse_number<std::uint64_t>(take_field(text, ' ').substr(2), 16).value_or(0));
  if (!number || values.size() < 2) return;
  thread.is_waiting = *number >= 0;
  thread.sp = values[values.size() - 2];
  thread.pc = values.back();
}

std::vector<std::uint64_t> read_register_set(int tid, std::uintptr_t kind) {
  constexpr std::size_t kMostWords = 128;
  std::vector<std::uint64_t> words(kMostWords);
  iovec place{words.data(), words.size() * sizeof(words[0])};
  words.resize(ptrace(PTRACE_GETREGSET, tid, kind, &place) == 0 ? place.iov_len / sizeof(words[0]) : 0);
  return words;
}

}  // namespace

void ThreadState::set_registers(Cpu its_cpu, std::span<const std::uint64_t> words) {
  cpu = its_cpu;
  if (cpu == Cpu::kArm64) {
    constexpr std::size_t kSp = 31, kPc = 32;
    if (words.size() <= kPc) return;
    registers.assign(words.begin(), words.begin() + kPc);
    sp = words[kSp];
    pc = words[kPc];
    return;
  }
  constexpr std::size_t kPc = 16, kSp = 19, kFsBase = 21;
  // Where rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 and rip lie.
  constexpr std::array<std::size_t, 17> kPlaces{10, 12, 11, 5, 13, 14, 4, kSp, 9, 8, 7, 6, 3, 2, 1, 0, kPc};
  if (words.size() <= kSp) return;
  registers.clear();
  for (const std::size_t place : kPlaces) registers.push_back(words[place]);
  sp = words[kSp];
  pc = words[kPc];
  if (words.size() > kFsBase) thread_pointer = words[kFsBase];
}

std::vector<std::uint64_t> ThreadState::held_values() const {
  // No vector register outlasts a call, but for the lower halves of arm64's v8 to v15.
  constexpr std::size_t kFirstSaved = 16, kEndOfSaved = 32;
  std::vector<std::uint64_t> values = registers.empty() ? call_arguments : registers;
  for (std::size_t word = 0; word < vector_registers.size(); ++word) {
    if (!is_waiting || (cpu == Cpu::kArm64 && word >= kFirstSaved && word < kEndOfSaved && word % 2 == 0))
      values.push_back(vector_registers[word]);
  }
  return values;
}

std::vector<ThreadState> read_threads(int pid) {
  constexpr std::size_t kMaxLineBytes = 4096;
  std::vector<ThreadState> threads;
  for (const int tid : numbered_entries(proc_path(pid, "task"))) {
    const auto status = read_status(tid);
    if (!status || !status->has_memory) continue;
    ThreadState& thread = threads.emplace_back(ThreadState{.tid = tid, .name = status->comm});
    if (const auto call = read_file(proc_path(tid, "syscall"), kMaxLineBytes)) parse_system_call(trim(*call), thread);
  }
  return threads;
}

void read_stopped_registers(ThreadState& thread) {
  thread.set_registers(kHostCpu, read_register_set(thread.tid, NT_PRSTATUS));
  thread.vector_registers = read_register_set(thread.tid, NT_PRFPREG);
  if (kHostCpu != Cpu::kArm64) return;
  if (const auto pointer = read_register_set(thread.tid, NT_ARM_TLS); !pointer.empty())
    thread.thread_pointer = pointer.front();
}

}  // namespace livebytes
