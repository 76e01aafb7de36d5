// The BPF programs. Each way of attaching a uprobe needs a copy of its own, loaded with that attach type.
#include "probes/free_lists.h"
#include "probes/kernel_memory.h"
#include "probes/pages.h"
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

SEC("raw_tp/mm_filemap_delete_from_page_cache")
int pages_removed(struct bpf_raw_tracepoint_args* context) {
  handle_pages_removed(context->args[0]);
  return 0;
}

SEC("raw_tp/mm_compaction_begin")
int compaction_begun(void) {
  handle_compaction(1);
  return 0;
}

SEC("raw_tp/mm_compaction_end")
int compaction_ended(void) {
  handle_compaction(0);
  return 0;
}

SEC("raw_tp/mm_collapse_huge_page_isolate")
int pages_isolated(struct bpf_raw_tracepoint_args* context) {
  handle_collapse_begun(context->args[0], context->args[1]);
  return 0;
}

SEC("raw_tp/mm_collapse_huge_page")
int pages_collapsed(struct bpf_raw_tracepoint_args* context) {
  handle_collapse_ended((void*)context->args[0], context->args[2]);
  return 0;
}

// Before Linux 6.1, these two also serve kmalloc_node and kmem_cache_alloc_node.
SEC("raw_tp/kmalloc")
int kernel_kmalloc(struct bpf_raw_tracepoint_args* context) {
  handle_kmalloc(context);
  return 0;
}

SEC("raw_tp/kmem_cache_alloc")
int kernel_slab(struct bpf_raw_tracepoint_args* context) {
  handle_slab_allocation(context);
  return 0;
}

SEC("raw_tp/kfree")
int kernel_kfree(struct bpf_raw_tracepoint_args* context) { return forget_kernel_block(context->args[1]); }

SEC("raw_tp/kmem_cache_free")
int kernel_slab_free(struct bpf_raw_tracepoint_args* context) { return forget_kernel_block(context->args[1]); }

SEC("raw_tp/mm_page_alloc")
int kernel_pages(struct bpf_raw_tracepoint_args* context) {
  handle_kernel_pages(context);
  return 0;
}

SEC("raw_tp/mm_page_free")
int kernel_pages_free(struct bpf_raw_tracepoint_args* context) { return forget_kernel_block(context->args[0]); }

SEC("raw_tp/percpu_alloc_percpu")
int kernel_percpu(struct bpf_raw_tracepoint_args* context) {
  handle_percpu_allocation(context);
  return 0;
}

SEC("raw_tp/percpu_free_percpu")
int kernel_percpu_free(struct bpf_raw_tracepoint_args* context) { return forget_kernel_block(context->args[2]); }

SEC("raw_tp/alloc_vmap_area")
int kernel_area(struct bpf_raw_tracepoint_args* context) {
  handle_area_allocation(context);
  return 0;
}

SEC("raw_tp/free_vmap_area_noflush")
int kernel_area_free(struct bpf_raw_tracepoint_args* context) { return forget_kernel_block(context->args[0]); }

// A hook on a function of the kernel's has two copies: one for a kprobe, and one for fentry. Userspace names the
// function. `argument` gives its arguments, from 0.
#define ENTRY_HOOK(name, body)                                                    \
  SEC("kprobe")                                                                   \
  int kprobe_##name(struct pt_regs* context) {                                    \
    __attribute__((unused)) const __u64 argument[] = {KERNEL_ARGUMENTS(context)}; \
    body;                                                                         \
    return 0;                                                                     \
  }                                                                               \
  SEC("fentry")                                                                   \
  int fentry_##name(__u64* context) {                                             \
    __u64 argument[3] = {};                                                       \
    bpf_probe_read_kernel(argument, sizeof(argument), context);                   \
    body;                                                                         \
    return 0;                                                                     \
  }

ENTRY_HOOK(migration, handle_migration(argument[0], argument[1]))
ENTRY_HOOK(swap_fault, handle_swap_fault())
ENTRY_HOOK(bulk_free, handle_bulk_free(argument[1], argument[2]))
ENTRY_HOOK(rcu_free, handle_rcu_free(argument[0], argument[1]))
ENTRY_HOOK(vmalloc, handle_vmalloc(context, argument[0]))
ENTRY_HOOK(vfree, forget_kernel_block(argument[0]))
ENTRY_HOOK(vfree_atomic, forget_kernel_block(argument[0]))

SEC("kretprobe")
int kprobe_vmalloc_return(struct pt_regs* registers) { return finish_vmalloc(registers->REGISTER_RESULT); }

SEC("fexit")
int fentry_vmalloc_return(__u64* context) {
  __u64 result = 0;
  bpf_get_func_ret(context, &result);
  return finish_vmalloc(result);
}

// The last three are attached to nothing: userspace runs them.
SEC("raw_tp")
int pages_check(__attribute__((unused)) void* context) { return check_pages(); }

SEC("raw_tp")
int stock_free_list(struct bpf_raw_tracepoint_args* context) {
  return push_free_numbers(context->args[0], context->args[1], context->args[2]);
}

SEC("raw_tp")
int try_paging(struct bpf_raw_tracepoint_args* context) {
  return learn_paging(context->args[0], context->args[1], context->args[2], context->args[3]);
}
