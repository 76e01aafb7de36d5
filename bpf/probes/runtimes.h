// The calls of CUDA, HIP and Ascend. All layers of a runtime share one open call, so that only the outermost counts.
#pragma once

#include "abi/bound.h"
#include "probes/calls.h"
#include "probes/checks.h"
#include "probes/findings.h"

#define ASCEND_KIND_HOST 2
// Registered memory is kept under an address of its own, as it may be a block of another allocator as well.
#define REGISTERED_ADDRESS_BIT (1ULL << 63)

static __always_inline int is_context_operation(__u8 operation) {
  return operation >= LB_OP_RESET_DEVICE && operation <= LB_OP_DESTROY_CONTEXT;
}

static __always_inline __u64 device_word(__u8 type, __u8 index) { return lb_word(LB_WORD_DEVICE, type << 8 | index); }

// A block may be in either view, whichever function frees it.
static __always_inline void take_runtime_block(struct call* call, struct lb_process* process) {
  for (__u32 view = LB_SLOT_DEVICE; view <= LB_SLOT_PINNED && !call->has_old_block; view++) {
    call->table = process->tables[view];
    call->has_old_block = call->table.id && take_block(call->table.id, call->pointer, &call->old_block);
  }
  if (call->pointer && !call->has_old_block) add(&process->unknown_device_frees, 1);
}

static __always_inline void check_runtime_release(struct thread* thread, const struct call* call,
                                                  const struct lb_process* process) {
  const int wrong_view =
      call->table.id != table_of(process, call->probe.view)->id && !(call->probe.flags & LB_PROBE_EITHER_VIEW);
  if (call->has_old_block ? !wrong_view : !size_of_block(process->tables[LB_SLOT_HEAP].id, call->pointer)) return;
  report_misuse(thread, LB_FINDING_MISMATCHED_FREE, call->pointer, 0, site_in(LB_SLOT_FINDINGS));
}

// Rewrites hipMalloc3D's arguments as those of a pitched call. It stores the pitch after the address, and takes
// {width, height, depth} by value, which x86-64 passes on the stack and arm64 by reference.
static __always_inline void flatten_volume(struct thread* thread, const struct call* call) {
  const __u64 extent = CALL_PUSHES_BYTES ? call->cfa : thread->arguments[1];
  thread->runtime_arguments[1] = call->pointer + 8;
  thread->runtime_arguments[3] = multiply(read_word(extent + 8), read_word(extent + 16));
}

__noinline int begin_runtime_call(void) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return DECLINE_RETURN;
  struct call* call = &thread->calls[LB_SLOT_DEVICE];
  const __u8 operation = thread->probe.operation;
  if (is_nested(thread, call, LB_SLOT_DEVICE)) {
    // cudaSetDevice gives way to the driver's calls inside it, which tell the context that it chose.
    if (call->probe.operation != LB_OP_SET_DEVICE || !is_context_operation(operation)) return DECLINE_RETURN;
    thread->device = (int)thread->runtime_arguments[0] + 1;
  }
  open_call(thread, call, CALL_AWAITED);
  call->probe = thread->probe;
  call->pointer = argument(thread, call->probe.pointer_argument);
  call->has_old_block = 0;
  __builtin_memcpy(thread->runtime_arguments, thread->arguments, sizeof(thread->arguments));
  if (operation == LB_OP_ACQUIRE_VOLUME) flatten_volume(thread, call);
  if (operation == LB_OP_UNREGISTER) call->pointer ^= REGISTERED_ADDRESS_BIT;
  if (operation == LB_OP_RELEASE || operation == LB_OP_UNREGISTER) take_runtime_block(call, process);
  if (operation == LB_OP_RELEASE && settings.check) check_runtime_release(thread, call, process);
  return WANT_RETURN;
}

// Finds the view of new memory, and labels the thread's next stack with its device.
static __always_inline __u32 locate(struct thread* thread, const struct lb_probe* probe) {
  __u32 view = probe->view;
  int index = thread->device - 1;
  if (probe->flags & LB_PROBE_ASCEND_FLAGS) {
    const __u64 flags = thread->arguments[2];
    index = (int)(flags & 0x3ff);
    if ((flags >> 10 & 0xf) == ASCEND_KIND_HOST) view = LB_SLOT_PINNED;
  } else if (probe->operation == LB_OP_CREATE) {
    __u32 properties[5] = {};
    read_user(properties, sizeof(properties), thread->arguments[2]);
    index = (int)properties[3];
    // The location's type comes before its index for CUDA and HIP, and after it for Ascend. 1 is a device in all.
    if ((probe->flags & LB_PROBE_ASCEND ? properties[4] : properties[2]) != 1) view = LB_SLOT_PINNED;
  }
  thread->label = view == LB_SLOT_DEVICE && index >= 0 ? device_word(LB_DEVICE_UNTYPED, index) : 0;
  return view;
}

// Tells userspace of the open call, so that it can follow handles, contexts and bound blocks. The block, if there is
// one, is passed in the call's `old_block`, as a global function can take no pointer on older kernels.
__noinline int send_runtime_event(__u32 operation, __u64 handle, __u64 address, int device) {
  const struct thread* thread = current_thread();
  if (!thread) return 0;
  const struct call* call = &thread->calls[LB_SLOT_DEVICE];
  struct lb_handle_event event = {.kind = LB_EVENT_HANDLE,
                                  .slot = thread->slot,
                                  .operation = operation,
                                  .site = lb_site_of(&call->old_block),
                                  .time_ns = call->old_block.born_ns,
                                  .handle = handle,
                                  .address = address,
                                  .size = call->old_block.size,
                                  .tid = local_tid(current_task()),
                                  .function = call->probe.function,
                                  .device = (__s16)device};
  if (send_quietly(&event, sizeof(event))) count_loss(LB_LOST_EVENT_BUFFER_FULL);
  return 0;
}

// For a call whose end may never be seen.
static __always_inline void assume_release_works(struct call* call) {
  if (call->has_old_block && lb_is_bound(&call->old_block)) send_runtime_event(LB_OP_RELEASE, 0, call->pointer, -1);
  call->has_old_block = 0;
}

static __always_inline int adds_memory(__u8 operation) {
  return (operation >= LB_OP_ACQUIRE && operation <= LB_OP_REGISTER) || operation == LB_OP_CREATE;
}

static __always_inline void add_runtime_block(struct thread* thread, struct call* call,
                                              const struct lb_process* process) {
  const struct lb_probe* probe = &call->probe;
  const __u8 operation = probe->operation;
  __u64 size = argument(thread, probe->size_argument);
  if (probe->flags & LB_PROBE_PITCHED) size = multiply(read_word(size), argument(thread, probe->count_argument));
  // Ascend also registers memory that it pinned itself.
  if (operation == LB_OP_REGISTER && probe->flags & LB_PROBE_ASCEND &&
      has_block(process->tables[LB_SLOT_PINNED].id, call->pointer))
    return;
  const __u64 address = operation == LB_OP_REGISTER ? call->pointer ^ REGISTERED_ADDRESS_BIT : read_out_pointer(call);
  const __u32 view = locate(thread, probe);
  const __u32 table = table_of(process, view)->id;
  // The blocks that a reset has freed are still in the kernel's tables, where one would take this block's free.
  if (operation != LB_OP_CREATE) remove_block(table_of(process, LB_SLOT_DEVICE + LB_SLOT_PINNED - view)->id, address);
  if (table && (address || operation == LB_OP_CREATE) && is_wanted(size, 0)) {
    struct lb_block* block = &call->old_block;
    *block = (struct lb_block){.size = size, .born_ns = bpf_ktime_get_ns(), .site = site_in(view)};
    if (operation == LB_OP_CREATE) {
      send_runtime_event(operation, address, 0, -1);
    } else {
      if (operation != LB_OP_ACQUIRE) block->site |= LB_BOUND_SITE_BIT;
      if (add_block(table, address, block) && lb_is_bound(block))
        send_runtime_event(LB_OP_ACQUIRE_BOUND, 0, address, thread->device - 1);
    }
  }
  thread->label = 0;
}

static __always_inline void note_context_change(const struct thread* thread, const struct call* call) {
  const __u8 operation = call->probe.operation;
  const int hands_out = operation == LB_OP_RETAIN_CONTEXT || operation == LB_OP_CREATE_CONTEXT;
  int device = thread->device - 1;
  if (operation == LB_OP_RETAIN_CONTEXT) device = (int)thread->arguments[1];
  if (operation == LB_OP_RESET_DEVICE && call->probe.pointer_argument != LB_NO_ARGUMENT) device = (int)call->pointer;
  send_runtime_event(operation, hands_out ? read_word(call->pointer) : call->pointer, 0, device);
}

// A runtime tries some calls again once it has made a context, and then their first status was no failure.
static __always_inline void note_recovery(const struct thread* thread, const struct lb_probe* probe) {
  int failed_lately = 0;
  for (int index = 0; index < LB_RECENT_CALLS && !failed_lately; index++) {
    failed_lately = thread->recent[index].status && thread->recent[index].function == probe->function;
  }
  if (failed_lately) send_runtime_event(LB_OP_CALL, 0, 0, -1);
}

static __always_inline void apply_runtime_call(struct thread* thread, struct call* call,
                                               const struct lb_process* process) {
  const __u8 operation = call->probe.operation;
  if (adds_memory(operation)) {
    add_runtime_block(thread, call, process);
  } else if (call->has_old_block) {
    if (lb_is_bound(&call->old_block)) send_runtime_event(LB_OP_RELEASE, 0, call->pointer, -1);
  } else if (operation == LB_OP_SET_DEVICE) {
    thread->device = (int)thread->arguments[0] + 1;
  } else if (operation >= LB_OP_DESTROY && operation <= LB_OP_UNMAP) {
    call->old_block.size = argument(thread, call->probe.size_argument);
    send_runtime_event(operation, call->pointer, thread->arguments[0], -1);
  } else if (is_context_operation(operation)) {
    note_context_change(thread, call);
  }
}

static __always_inline void report_runtime_error(struct thread* thread, int status) {
  struct lb_finding_event* event = begin_finding(thread, LB_FINDING_RUNTIME_ERROR);
  if (!event) return;
  const struct lb_probe* probe = &thread->calls[LB_SLOT_DEVICE].probe;
  event->code = status;
  event->function = probe->function;
  if (adds_memory(probe->operation)) {
    event->size = probe->flags & LB_PROBE_PITCHED ? 0 : argument(thread, probe->size_argument);
  }
  __builtin_memcpy(event->recent, thread->recent, sizeof(event->recent));
  send_finding(event);
}

__noinline int finish_runtime_call(void) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  struct call* call = &thread->calls[LB_SLOT_DEVICE];
  const struct lb_probe* probe = &call->probe;
  const int status = (int)thread->ending.value;
  call->state = CALL_NONE;
  __builtin_memcpy(thread->arguments, thread->runtime_arguments, sizeof(thread->arguments));
  // Programs switch contexts often, and pop until that fails, so neither says anything of an error.
  const int switches = probe->operation >= LB_OP_SET_CONTEXT && probe->operation <= LB_OP_POP_CONTEXT;
  if (!status) {
    note_recovery(thread, probe);
    apply_runtime_call(thread, call, process);
  } else if (!switches) {
    if (call->has_old_block) put_block_back(call->table.id, call->pointer, &call->old_block);
    report_runtime_error(thread, status);
  }
  if (switches || (!status && probe->operation == LB_OP_RETAIN_CONTEXT)) return 0;
  thread->recent[thread->runtime_calls++ % LB_RECENT_CALLS] =
      (struct lb_recent_call){bpf_ktime_get_ns(), status, probe->function};
  return 0;
}

// The start of torch_npu's MemoryUsage. The bytes between differ by version, so only the size's sign tells a free.
struct npu_report {
  __u16 device;  // its type, then its index, as in a c10::Device
  __u8 varying[6];
  __u64 address;
  __s64 size;
};

// PyTorch's own account of a block, whose size is negative when it is freed. torch_npu reports a block again when no
// stream uses it any more. That is before its address can be reused, so the second report finds nothing to remove.
__noinline int handle_tensor_report(void) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  const __u32 table = process->tables[LB_SLOT_TENSOR].id;
  struct npu_report report = {.device = argument(thread, thread->probe.count_argument),
                              .address = thread->arguments[0],
                              .size = (__s64)thread->arguments[1]};
  if (thread->probe.size_argument == LB_NO_ARGUMENT && read_user(&report, sizeof(report), thread->arguments[0])) {
    count_loss(LB_LOST_BLOCK_UNREADABLE);
    return 0;
  }
  // torch_npu, which passes a struct, tells of each free twice.
  if (report.size < 0 && !remove_block(table, report.address) && thread->probe.size_argument != LB_NO_ARGUMENT)
    add(&process->unknown_device_frees, 1);
  if (report.size <= 0 || !is_wanted(report.size, 0)) return 0;
  thread->label = report.device & 0xff ? device_word(report.device, report.device >> 8) : 0;
  const struct lb_block block = {.size = report.size, .born_ns = bpf_ktime_get_ns(), .site = site_in(LB_SLOT_TENSOR)};
  thread->label = 0;
  add_block(table, report.address, &block);
  return 0;
}
