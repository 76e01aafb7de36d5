// The calls of CUDA, HIP and Ascend. All layers of a runtime share one open call, so that only the outermost counts.
#pragma once

#include "probes/calls.h"
#include "probes/checks.h"
#include "probes/findings.h"

#define ASCEND_KIND_HOST 2

static __always_inline __u64 device_word(__u8 type, __u8 index) { return lb_word(LB_WORD_DEVICE, type << 8 | index); }

// A block may be in either view, whichever function frees it.
static __always_inline void take_runtime_block(struct call* call, const struct lb_process* process) {
  for (__u32 view = LB_SLOT_DEVICE; view <= LB_SLOT_PINNED && !call->has_old_block; view++) {
    call->table = process->tables[view];
    call->has_old_block = call->table.id && take_block(call->table.id, call->pointer, &call->old_block);
  }
}

static __always_inline void check_runtime_release(struct thread* thread, const struct call* call,
                                                  const struct lb_process* process) {
  const int wrong_view =
      call->table.id != table_of(process, call->probe.view)->id && !(call->probe.flags & LB_PROBE_EITHER_VIEW);
  if (call->has_old_block ? !wrong_view : !size_of_block(process->tables[LB_SLOT_HEAP].id, call->pointer)) return;
  report_misuse(thread, LB_FINDING_MISMATCHED_FREE, call->pointer, 0, site_in(LB_SLOT_FINDINGS));
}

__noinline int begin_runtime_call(void) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return DECLINE_RETURN;
  struct call* call = &thread->calls[LB_SLOT_DEVICE];
  if (is_nested(thread, call, LB_SLOT_DEVICE)) return DECLINE_RETURN;
  open_call(thread, call, CALL_AWAITED);
  call->probe = thread->probe;
  call->pointer = argument(thread, call->probe.pointer_argument);
  call->has_old_block = 0;
  __builtin_memcpy(thread->runtime_arguments, thread->arguments, sizeof(thread->arguments));
  if (call->probe.operation != LB_OP_RELEASE) return WANT_RETURN;
  take_runtime_block(call, process);
  if (settings.check) check_runtime_release(thread, call, process);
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
    bpf_probe_read_user(properties, sizeof(properties), (void*)thread->arguments[2]);
    index = (int)properties[3];
    // The location's type comes before its index for CUDA and HIP, and after it for Ascend. 1 is a device in all.
    if ((probe->flags & LB_PROBE_ASCEND ? properties[4] : properties[2]) != 1) view = LB_SLOT_PINNED;
  }
  thread->label = view == LB_SLOT_DEVICE && index >= 0 ? device_word(LB_DEVICE_UNTYPED, index) : 0;
  return view;
}

// Memory that is made and mapped apart lives until both its handle and its mappings are gone. Userspace tracks that.
static __always_inline void send_handle_event(const struct thread* thread, const struct lb_probe* probe, __u64 handle,
                                              __u32 site) {
  struct lb_handle_event event = {.kind = LB_EVENT_HANDLE,
                                  .slot = thread->slot,
                                  .operation = probe->operation,
                                  .site = site,
                                  .time_ns = bpf_ktime_get_ns(),
                                  .handle = handle,
                                  .address = thread->arguments[0],
                                  .size = argument(thread, probe->size_argument)};
  if (send_quietly(&event, sizeof(event))) count_loss(LB_LOST_EVENT_BUFFER_FULL);
}

static __always_inline void add_runtime_block(struct thread* thread, const struct call* call,
                                              const struct lb_process* process) {
  const struct lb_probe* probe = &call->probe;
  __u64 size = argument(thread, probe->size_argument);
  if (probe->flags & LB_PROBE_PITCHED) size = multiply(read_word(size), argument(thread, probe->count_argument));
  const __u64 address = read_out_pointer(call);
  const __u32 view = locate(thread, probe);
  const __u32 table = table_of(process, view)->id;
  if (table && (address || probe->operation == LB_OP_CREATE) && is_wanted(size, 0)) {
    const struct lb_block block = {.size = size, .born_ns = bpf_ktime_get_ns(), .site = site_in(view)};
    if (probe->operation == LB_OP_CREATE) {
      send_handle_event(thread, probe, address, block.site);
    } else {
      add_block(table, address, &block);
    }
  }
  thread->label = 0;
}

static __always_inline void report_runtime_error(struct thread* thread, int status) {
  struct lb_finding_event* event = begin_finding(thread, LB_FINDING_RUNTIME_ERROR);
  if (!event) return;
  const struct lb_probe* probe = &thread->calls[LB_SLOT_DEVICE].probe;
  event->code = status;
  event->function = probe->function;
  if (probe->operation == LB_OP_ACQUIRE || probe->operation == LB_OP_CREATE) {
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
  const int status = (int)thread->result;
  call->state = CALL_NONE;
  __builtin_memcpy(thread->arguments, thread->runtime_arguments, sizeof(thread->arguments));
  if (status) {
    if (call->has_old_block) put_block_back(call->table.id, call->pointer, &call->old_block);
    report_runtime_error(thread, status);
  } else if (probe->operation == LB_OP_ACQUIRE || probe->operation == LB_OP_CREATE) {
    add_runtime_block(thread, call, process);
  } else if (probe->operation == LB_OP_SET_DEVICE) {
    thread->device = (int)thread->arguments[0] + 1;
  } else if (probe->operation >= LB_OP_DESTROY && probe->operation <= LB_OP_UNMAP) {
    send_handle_event(thread, probe, call->pointer, LB_NO_SITE);
  }
  thread->recent[thread->runtime_calls++ % LB_RECENT_CALLS] =
      (struct lb_recent_call){bpf_ktime_get_ns(), status, probe->function};
  return 0;
}

// PyTorch's own account of a block, whose size is negative when it is freed.
__noinline int handle_tensor_report(void) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  const __u32 table = process->tables[LB_SLOT_TENSOR].id;
  const __u64 address = thread->arguments[0];
  const __s64 size = (__s64)thread->arguments[1];
  if (size < 0) remove_block(table, address);
  if (size <= 0 || !is_wanted(size, 0)) return 0;
  const __u64 device = argument(thread, thread->probe.count_argument);
  thread->label = device & 0xff ? device_word(device, device >> 8) : 0;
  const struct lb_block block = {.size = size, .born_ns = bpf_ktime_get_ns(), .site = site_in(LB_SLOT_TENSOR)};
  thread->label = 0;
  add_block(table, address, &block);
  return 0;
}
