// The few kernel types that the probes read. libbpf finds each field in the running kernel's BTF.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))
#define EEXIST 17
#define SIGNAL_GROUP_EXIT 0x4
#define PF_EXITING 0x4
#define PF_WQ_WORKER 0x20
#define PF_FORKNOEXEC 0x40
#define PF_MEMALLOC 0x800
#define PF_KTHREAD 0x200000
#define GFP_MOVABLE 0x08
#define GFP_ZERO 0x100

typedef struct {
  int counter;
} KERNEL_TYPE atomic_t;

typedef struct {
  unsigned long sig[1];
} KERNEL_TYPE sigset_t;

struct ns_common {
  unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
  struct ns_common ns;
} KERNEL_TYPE;

// Unchanged since Linux 4.15, and indexed by a variable, which a relocation cannot follow.
struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
} KERNEL_TYPE;

struct signal_struct {
  atomic_t live;
  int group_exit_code;
  unsigned int flags;
  unsigned long long sum_sched_runtime;
} KERNEL_TYPE;

struct sched_entity {
  __u64 sum_exec_runtime;
} KERNEL_TYPE;

struct xol_area {
  unsigned long vaddr;
} KERNEL_TYPE;

struct uprobes_state {
  struct xol_area* xol_area;
} KERNEL_TYPE;

struct mm_struct {
  void* pgd;
  unsigned long brk;
  unsigned long exec_vm;
  struct task_struct* owner;
  struct uprobes_state uprobes_state;
} KERNEL_TYPE;

struct vm_unmapped_area_info {
  unsigned long length;
} KERNEL_TYPE;

struct return_instance {
  unsigned long stack;
  unsigned long orig_ret_vaddr;
  struct return_instance* next;
} KERNEL_TYPE;

struct uprobe_task {
  struct return_instance* return_instances;
} KERNEL_TYPE;

struct thread_struct {
#if defined(__TARGET_ARCH_arm64)
  struct {
    unsigned long tp_value;
  } KERNEL_TYPE uw;
#else
  unsigned long fsbase;
#endif
} KERNEL_TYPE;

struct task_struct {
  int pid;
  int tgid;
  int exit_code;
  unsigned int flags;
  void* stack;
  struct sched_entity se;
  unsigned int ptrace;
  unsigned long min_flt;
  unsigned long maj_flt;
  char comm[16];
  sigset_t blocked;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
  struct mm_struct* mm;
  struct uprobe_task* utask;
  struct thread_struct thread;
} KERNEL_TYPE;

static __always_inline struct task_struct* current_task(void) { return (struct task_struct*)bpf_get_current_task(); }

static __always_inline __u64 kernel_word(const void* address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof(word), address);
  return word;
}
