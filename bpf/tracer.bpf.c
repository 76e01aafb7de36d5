// The BPF programs. Each way of attaching a uprobe needs a copy of its own, loaded with that attach type.
#include "probes/free_lists.h"
#include "probes/syscalls.h"
#include "probes/uprobes.h"

// The kernel lets only programs with a GPL-compatible licence read memory.
char LICENSE[] SEC("license") = "Dual BSD/GPL";

// The first hit is in the tracer itself, as it measures the cost of a probe before it follows any process.
static __always_inline void learn_registers_offset(const struct pt_regs* registers) {
  if (shared.registers_offset) return;
  // Passed through the map, where it becomes a plain number: the verifier allows no such sum with the context.
  *(volatile __u64*)&shared.first_registers = (__u64)registers;
  struct task_struct* task = current_task();
  shared.registers_offset = *(volatile __u64*)&shared.first_registers - (__u64)BPF_CORE_READ(task, stack);
}

SEC("uprobe")
int perf_entry(struct pt_regs* registers) {
  learn_registers_offset(registers);
  handle_entry(registers);
  return 0;
}

SEC("uprobe")
int perf_return(struct pt_regs* registers) {
  handle_return(registers);
  return 0;
}

// Tells an entry from a return by the pc, as the kernel function for it has changed its signature.
static __always_inline enum return_wish handle_entry_or_return(struct pt_regs* registers) {
  learn_registers_offset(registers);
  if (bpf_get_func_ip(registers) == registers->pc) return handle_entry(registers);
  handle_return(registers);
  return WANT_RETURN;
}

SEC("uprobe")
int multi(struct pt_regs* registers) {
  handle_entry_or_return(registers);
  return 0;
}

SEC("uprobe")
int session(struct pt_regs* registers) { return handle_entry_or_return(registers) == DECLINE_RETURN; }

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  handle_fork((void*)context->args[0], (void*)context->args[1]);
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args* context) {
  handle_exec((void*)context->args[0], context->args[1]);
  return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args* context) {
  handle_exit((void*)context->args[0]);
  return 0;
}

SEC("raw_tp/signal_generate")
int on_signal_sent(struct bpf_raw_tracepoint_args* context) {
  handle_signal_sent(context->args[0], context->args[1], (void*)context->args[2]);
  return 0;
}

SEC("raw_tp/signal_deliver")
int on_signal_delivered(struct bpf_raw_tracepoint_args* context) {
  handle_signal_delivered(context->args[0], context->args[1], context->args[2]);
  return 0;
}

SEC("raw_tp/mark_victim")
int on_oom_victim(struct bpf_raw_tracepoint_args* context) {
  handle_oom_victim(context->args[0]);
  return 0;
}

SEC("raw_tp/task_rename")
int on_rename(struct bpf_raw_tracepoint_args* context) {
  report_candidate((void*)context->args[0], (void*)context->args[1]);
  return 0;
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args* context) {
  report_candidate((void*)context->args[2], 0);
  return 0;
}

SEC("raw_tp/vm_unmapped_area")
int on_range_chosen(struct bpf_raw_tracepoint_args* context) {
  handle_range_chosen(context->args[0], (void*)context->args[1]);
  return 0;
}

SEC("raw_tp/sys_enter")
int on_syscall_entry(struct bpf_raw_tracepoint_args* context) {
  handle_syscall_entry(context->args[1]);
  return 0;
}

SEC("raw_tp/sys_exit")
int on_syscall_exit(struct bpf_raw_tracepoint_args* context) {
  handle_syscall_exit((void*)context->args[0], context->args[1]);
  return 0;
}

SEC("raw_tp/mm_page_alloc")
int pages_allocated(struct bpf_raw_tracepoint_args* context) {
  handle_pages_allocated(context->args[0], context->args[1], context->args[2]);
  return 0;
}

SEC("raw_tp/mm_page_free")
int pages_freed(struct bpf_raw_tracepoint_args* context) {
  handle_pages_freed(context->args[0], context->args[1]);
  return 0;
}

// The last two are attached to nothing: userspace runs them.
SEC("raw_tp")
int pages_check(__attribute__((unused)) void* context) { return check_pages(); }

SEC("raw_tp")
int stock_free_list(struct bpf_raw_tracepoint_args* context) {
  return push_free_numbers(context->args[0], context->args[1], context->args[2]);
}
