// The kernel view: blocks of kmalloc, slab caches, the page allocator, per-CPU memory and vmalloc.
#pragma once

#include "probes/blocks.h"
#include "probes/coarsening.h"
#include "probes/leavings.h"
#include "probes/page_records.h"
#include "probes/sites.h"

// What kmalloc returns for no bytes.
#define ZERO_SIZE_POINTER 16
#define FREES_A_CALL 32
#define MOST_BULK_FREES 4096
#define LARGEST_RCU_OFFSET 4096
// Marks a thread's second call: a large vmalloc makes one for its list of pages.
#define INNER_VMALLOC (1U << 31)

struct kmem_cache {
  unsigned int size;
  const char* name;
} KERNEL_TYPE;

// Its memory is taken in advance: a table that grew would trace its own growth.
MAP(HASH, __u64, struct lb_kernel_block, SIZED_AT_LOAD, 0) kernel_blocks SEC(".maps");
// By thread.
MAP(LRU_HASH, __u32, struct lb_kernel_block, 1024, 0) running_vmallocs SEC(".maps");

__noinline int forget_kernel_block(__u64 address) {
  const struct lb_kernel_block* found = bpf_map_lookup_elem(&kernel_blocks, &address);
  if (!found) return 0;
  const struct lb_kernel_block taken = *found;
  if (bpf_map_delete_elem(&kernel_blocks, &address)) return 0;
  add((__u64*)&shared.kernel_room.left, 1);
  count_block(&taken.block, 1, 1);
  log_call(address, &taken.block, 1);
  if (is_exiting(taken.maker))
    note_freed_at_exit(taken.table, taken.block.site, lb_scaled_bytes(&taken.block), lb_scaled_count(&taken.block));
  return 0;
}

static __always_inline void add_kernel_block(__u64 address, const struct lb_kernel_block* made) {
  if (bpf_map_update_elem(&kernel_blocks, &address, made, BPF_NOEXIST)) {
    count_loss(LB_LOST_KERNEL_TABLE_FULL);
    return;
  }
  add((__u64*)&shared.kernel_room.left, -1);
  count_block(&made->block, 0, 1);
  log_call(address, &made->block, 0);
}

// Interrupts have stacks of their own, and what they allocate is not for the thread that they interrupt.
static __always_inline int is_on_own_stack(struct task_struct* task, void* context) {
  return kernel_word((void*)&context) - (__u64)BPF_CORE_READ(task, stack) < shared.registers_offset;
}

// The scratch space has the kernel's frames. `detail` is a slab's cache or, failing that, the size of its blocks.
__noinline int kernel_site(__u32 index, __u32 kind, __u64 detail) {
  struct scratch* scratch = scratch_at(index);
  if (!scratch) return NO_SITE;
  struct lb_table table = shared.whole_kernel;
  if (settings.whole_kernel) {
    begin_site(scratch, LB_MAX_PROCESSES);
  } else {
    struct thread* thread = current_thread();
    const struct lb_process* process = thread ? process_in(thread->slot) : 0;
    if (!process) {
      release_scratch(scratch);
      return NO_SITE;
    }
    struct task_struct* task = current_task();
    table = process->tables[LB_SLOT_KERNEL];
    begin_walk(scratch, thread, process);
    scratch->walk.registers = interrupted_frame(user_registers(task));
    scratch->site.stack.complete = walk_frames(index) == WALK_COMPLETE;
    scratch->native_depth = scratch->site.stack.depth;
    add_python_frames(scratch, index, thread, &process->python);
  }
  struct lb_site_note* note = &scratch->note;
  const int has_cache = kind == LB_NOTE_SLAB && settings.slab_names_cache;
  struct kmem_cache* cache = (struct kmem_cache*)detail;
  note->kind = kind;
  note->number = has_cache ? 0 : detail;
  note->cache[0] = 0;
  if (has_cache) bpf_probe_read_kernel_str(note->cache, sizeof(note->cache), BPF_CORE_READ(cache, name));
  // The helper has zeroed the frames past the last.
  __u64 hash = mix(mix(scratch->site.hash, detail), kind);
  for (__u32 frame = 0; frame < LB_MAX_KERNEL_FRAMES; frame++) hash = mix(hash, note->frames[frame]);
  scratch->site.hash = hash;
  return end_site(scratch, index, &table, 1);
}

// A budget coarsens this view along with the pages.
static __always_inline __u32 kernel_period_of(const struct lb_process* process) {
  const __u32 steps = page_shift_of(process) - LB_FINEST_PAGE_SHIFT;
  return larger(process->tables[LB_SLOT_KERNEL].period, steps ? settings.page_size << steps : 0);
}

// Fills in `made`, and returns whether the block is to be counted.
static __always_inline int describe_block(void* context, __u64 size, __u32 kind, __u64 detail,
                                          struct lb_kernel_block* made) {
  struct task_struct* task = current_task();
  struct lb_process* process = 0;
  if (size < settings.min_size || size > settings.max_size) return 0;
  if (settings.whole_kernel) {
    made->table = local_pid(task) == settings.tracer_pid ? 0 : shared.whole_kernel.id;
    made->block.period = shared.whole_kernel.period;
  } else {
    const __u32* slot = slot_of(task);
    process = slot ? process_in(*slot) : 0;
    if (!process || process->frozen || BPF_CORE_READ(task, flags) & PF_EXITING || !is_on_own_stack(task, context))
      return 0;
    made->table = process->tables[LB_SLOT_KERNEL].id;
    made->block.period = kernel_period_of(process);
    made->maker = current_process();
  }
  made->block.period = larger(made->block.period, shared.least_kernel_period);
  if (!made->table) return 0;
  if (size < made->block.period) {
    if (!shared.has_sampled_kernel) shared.has_sampled_kernel = 1;
    if (bpf_get_prandom_u32() % made->block.period >= size) return 0;
  }
  made->block.size = size;
  made->block.born_ns = bpf_ktime_get_ns();
  const int index = claim_scratch();
  struct scratch* scratch = scratch_at(index);
  if (!scratch) {
    count_loss(LB_LOST_STACK_NO_SCRATCH);
    return 0;
  }
  const long bytes = bpf_get_stack(context, scratch->note.frames, sizeof(scratch->note.frames), 0);
  scratch->note.count = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
  made->block.site = kernel_site(index, kind, detail);
  if (process) count_sample(&process->cost.pages, made->block.born_ns);
  return made->block.site != LB_NO_SITE;
}

static __always_inline void handle_kernel_block(void* context, __u64 address, __u64 size, __u32 kind, __u64 detail) {
  if (address <= ZERO_SIZE_POINTER) return;
  // An address that is handed out again, to anyone, was freed by a way that was not seen.
  forget_kernel_block(address);
  struct lb_kernel_block made = {};
  if (describe_block(context, size, kind, detail, &made)) add_kernel_block(address, &made);
}

// Reads an argument that only some versions have. The verifier would refuse a plain load, even one that is never run.
static __always_inline __u64 argument_of(struct bpf_raw_tracepoint_args* context, __u32 number) {
  return kernel_word(&context->args[number]);
}

static __always_inline void handle_kmalloc(struct bpf_raw_tracepoint_args* context) {
  const __u64 size = argument_of(context, settings.kmalloc_names_cache ? 4 : 3);
  // Larger blocks are whole pages, of any number.
  handle_kernel_block(context, context->args[1], size, LB_NOTE_KMALLOC, size > 2ULL * settings.page_size ? 0 : size);
}

static __always_inline void handle_slab_allocation(struct bpf_raw_tracepoint_args* context) {
  struct kmem_cache* cache = (struct kmem_cache*)context->args[2];
  const __u64 size = settings.slab_names_cache ? BPF_CORE_READ(cache, size) : context->args[3];
  handle_kernel_block(context, context->args[1], size, LB_NOTE_SLAB, settings.slab_names_cache ? (__u64)cache : size);
}

// Movable pages are those of programs and files. A block of pages goes by the address of the kernel's record of it.
static __always_inline void handle_kernel_pages(struct bpf_raw_tracepoint_args* context) {
  if (context->args[2] & GFP_MOVABLE) return;
  handle_kernel_block(context, context->args[0], (__u64)settings.page_size << context->args[1], LB_NOTE_PAGES, 0);
}

static __always_inline void handle_percpu_allocation(struct bpf_raw_tracepoint_args* context) {
  const __u32 skipped = settings.percpu_names_site;
  handle_kernel_block(context, argument_of(context, skipped + 6), argument_of(context, skipped + 2) * settings.cpus,
                      LB_NOTE_PERCPU, 0);
}

// An area ends in a guard page. Userspace leaves out those that map memory which is there already.
static __always_inline void handle_area_allocation(struct bpf_raw_tracepoint_args* context) {
  if (!(__u32)context->args[5])
    handle_kernel_block(context, context->args[0], context->args[1] - settings.page_size, LB_NOTE_VMALLOC, 0);
}

// Before Linux 6.2, areas have no tracepoints.
static __always_inline void handle_vmalloc(void* context, __u64 size) {
  __u32 key = bpf_get_current_pid_tgid();
  const __u64 rounded = (size + settings.page_size - 1) & ~(__u64)(settings.page_size - 1);
  struct lb_kernel_block made = {};
  if (!describe_block(context, rounded, LB_NOTE_VMALLOC, 0, &made)) made.table = 0;
  if (bpf_map_lookup_elem(&running_vmallocs, &key)) key |= INNER_VMALLOC;
  bpf_map_update_elem(&running_vmallocs, &key, &made, BPF_ANY);
}

static __always_inline int finish_vmalloc(__u64 address) {
  __u32 key = bpf_get_current_pid_tgid() | INNER_VMALLOC;
  if (!bpf_map_lookup_elem(&running_vmallocs, &key)) key ^= INNER_VMALLOC;
  const struct lb_kernel_block* made = bpf_map_lookup_elem(&running_vmallocs, &key);
  forget_kernel_block(address);
  if (made && made->table && address) add_kernel_block(address, made);
  bpf_map_delete_elem(&running_vmallocs, &key);
  return 0;
}

__noinline int forget_some_blocks(__u64 array, __u64 first, __u64 count) {
  for (__u32 index = 0; index < FREES_A_CALL && first + index < count; index++)
    forget_kernel_block(kernel_word((__u64*)array + first + index));
  return 0;
}

// It fires no tracepoint. The network stack frees its buffers so, and RCU its batches.
static __always_inline void handle_bulk_free(__u64 count, __u64 array) {
  for (__u32 first = 0; first < MOST_BULK_FREES && first < count; first += FREES_A_CALL)
    forget_some_blocks(array, first, count);
}

// The second argument is the block or, in older versions, the offset in it of the first.
static __always_inline void handle_rcu_free(__u64 head, __u64 second) {
  forget_kernel_block(second < LARGEST_RCU_OFFSET ? head - second : second);
}
