// Lists the registers with which each thread of one process last entered the kernel. It stops nothing.
#include "abi/registers.h"

#include "probes/kernel_types.h"

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

// In the pid namespace of whoever reads the list.
int wanted_pid = 0;

// The list has only tasks that its reader can see, so each has a number at the reader's level.
static __always_inline int id_for_reader(struct task_struct* task) {
  struct task_struct* reader = current_task();
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const struct upid* numbers = (void*)pid + bpf_core_field_offset(pid->numbers);
  struct upid id = {};
  bpf_probe_read_kernel(&id, sizeof(id), numbers + BPF_CORE_READ(reader, thread_pid, level));
  return id.nr;
}

SEC("iter/task")
int list_registers(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || id_for_reader(BPF_CORE_READ(task, group_leader)) != wanted_pid) return 0;
  struct lb_thread_registers thread = {.tid = id_for_reader(task)};
#if defined(__TARGET_ARCH_arm64)
  const __u32 word_count = LB_MAX_REGISTER_WORDS;
  thread.thread_pointer = BPF_CORE_READ(task, thread.uw.tp_value);
#else
  const __u32 word_count = 21;
  thread.thread_pointer = BPF_CORE_READ(task, thread.fsbase);
#endif
  thread.word_count = word_count;
  if (bpf_probe_read_kernel(thread.words, word_count * sizeof(__u64), (void*)bpf_task_pt_regs(task)) == 0)
    bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
  return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
