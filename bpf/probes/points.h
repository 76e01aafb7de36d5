// Reads a call's values from wherever they lie at a probed instruction.
#pragma once

#include "probes/identity.h"
#include "probes/registers.h"

MAP(ARRAY, __u32, struct lb_point, LB_MAX_POINTS, 0) points SEC(".maps");
MAP(HASH, struct lb_point_key, __u32, SIZED_AT_LOAD, 0) probe_by_address SEC(".maps");

static __always_inline const struct lb_point* point_hit(const struct thread* thread, struct pt_regs* registers) {
  if (settings.has_cookies) {
    const __u32 number = bpf_get_attach_cookie(registers);
    return bpf_map_lookup_elem(&points, &number);
  }
  // Or else clang keeps the address of an earlier read of the pc, through which Linux 6.12 lets no program read.
  barrier_var(registers);
  const struct lb_point_key key = {registers->pc, thread->slot};
  const __u32* number = bpf_map_lookup_elem(&probe_by_address, &key);
  return number ? bpf_map_lookup_elem(&points, number) : 0;
}

static __always_inline __u64 register_value(const struct thread* thread, __u32 number) {
  return thread->registers[number & (LB_REGISTERS - 1)];
}

static __always_inline void read_operand(const struct thread* thread, const struct lb_operand* operand, __u64* value) {
  const __u64 sum = register_value(thread, operand->base) +
                    (register_value(thread, operand->index) << (operand->shift & 63)) + operand->offset;
  *value = sum;
  if (operand->loads && read_user(value, sizeof(*value), sum)) count_loss(LB_LOST_BLOCK_UNREADABLE);
}

// The one for the way that the instruction is about to go.
static __always_inline const struct lb_ending* ending_at(const struct lb_point* point, const struct thread* thread,
                                                         const struct pt_regs* registers) {
  const struct lb_condition* condition = &point->condition;
  const __u32 row =
      condition->mask ? (register_value(thread, condition->reg) & condition->mask) != 0 : row_of_flags(registers);
  return &point->endings[condition->table >> row & 1];
}

static __always_inline void note_arguments(struct thread* thread, const struct lb_point* point) {
#pragma unroll
  for (int index = 0; index < LB_MAX_ARGUMENTS; index++)
    read_operand(thread, &point->arguments[index], &thread->arguments[index]);
}

// All of the caller's frame but its stack pointer, which takes no read of the target and so is noted first.
static __always_inline void note_caller(struct thread* thread, const struct lb_point* point) {
  struct walk_registers* frame = &thread->frame;
  *frame = (struct walk_registers){.sp = frame->sp};
  read_operand(thread, &point->caller_fp, &frame->fp);
  read_operand(thread, &point->return_address, &frame->pc);
  frame->pc &= settings.address_mask;
}
