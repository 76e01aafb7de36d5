#include "sources/bpf/kernel/task_registers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <cerrno>

#include "abi/registers.h"
#include "base/byte_reader.h"
#include "registers.skel.h"

namespace livebytes {

std::unique_ptr<TaskRegisters> TaskRegisters::load() {
  // Failing is no news.
  const libbpf_print_fn_t printer = libbpf_set_print(nullptr);
  std::unique_ptr<TaskRegisters> reader(new TaskRegisters(registers_bpf__open_and_load()));
  if (!reader->skeleton_ || registers_bpf__attach(reader->skeleton_) != 0) reader.reset();
  libbpf_set_print(printer);
  return reader;
}

TaskRegisters::~TaskRegisters() { registers_bpf__destroy(skeleton_); }

void TaskRegisters::read(int pid, std::vector<ThreadState>& threads) {
  skeleton_->bss->wanted_pid = pid;
  const UniqueFd list(bpf_iter_create(bpf_link__fd(skeleton_->links.list_registers)));
  std::vector<std::uint8_t> bytes;
  std::array<std::uint8_t, 4096> part{};
  // The kernel asks to be called again after each million tasks.
  for (ssize_t count = 0;
       list && ((count = ::read(list.get(), part.data(), part.size())) > 0 || (count < 0 && errno == EAGAIN));)
    bytes.insert(bytes.end(), part.begin(), part.begin() + std::max<ssize_t>(count, 0));
  for (ByteReader reader(bytes); !reader.done();) {
    const auto found = reader.read<lb_thread_registers>();
    const auto thread = std::ranges::find(threads, static_cast<int>(found.tid), &ThreadState::tid);
    if (thread == threads.end()) continue;
    const std::vector<std::uint64_t> words(found.words, found.words + found.word_count);
    thread->set_registers(kHostCpu, words);
    thread->thread_pointer = found.thread_pointer;
  }
}

}  // namespace livebytes
