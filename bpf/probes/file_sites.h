// Gives a site to each pair of a stack and the file whose pages it made.
#pragma once

#include "probes/file_pages.h"
#include "probes/sites.h"

#define TMPFS_MAGIC 0x01021994
#define SYSV_IN_LETTERS 0x56535953

struct hlist_node;

struct hlist_head {
  struct hlist_node* first;
} KERNEL_TYPE;

struct super_block {
  __u32 s_dev;
  unsigned long s_magic;
} KERNEL_TYPE;

struct inode {
  struct super_block* i_sb;
  unsigned long i_ino;
  struct hlist_head i_dentry;
} KERNEL_TYPE;

struct hlist_node {
  struct hlist_node* next;
} KERNEL_TYPE;

struct qstr {
  const unsigned char* name;
} KERNEL_TYPE;

struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
  struct hlist_node d_alias;
} KERNEL_TYPE;

struct dentry___older {
  union {
    struct hlist_node d_alias;
  } KERNEL_TYPE d_u;
} KERNEL_TYPE;

static __always_inline struct inode* inode_of(__u64 mapping) {
  struct address_space* space = (struct address_space*)mapping;
  return BPF_CORE_READ(space, host);
}

// memfds, System V segments and shared anonymous memory are all files of a tmpfs.
static __always_inline __u32 view_of_file(struct inode* inode) {
  return BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_MAGIC ? LB_SLOT_SHARED : LB_SLOT_CACHE;
}

static __always_inline struct dentry* first_name_of(struct inode* inode) {
  void* alias = BPF_CORE_READ(inode, i_dentry.first);
  const struct dentry* newer = 0;
  const struct dentry___older* older = 0;
  if (!alias) return 0;
  return alias - (bpf_core_field_exists(older->d_u.d_alias) ? bpf_core_field_offset(older->d_u.d_alias)
                                                            : bpf_core_field_offset(newer->d_alias));
}

// Adds an entry's name to the note and to the hash.
__noinline int add_name(__u32 scratch_index, __u64 entry_address) {
  struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return 0;
  struct dentry* entry = (struct dentry*)entry_address;
  __u64* words = (__u64*)scratch->note.names[scratch->note.count++ & (LB_MAX_NAMES - 1)];
  for (__u32 word = 0; word < LB_NAME_BYTES / 8; word++) words[word] = 0;
  bpf_probe_read_kernel_str(words, LB_NAME_BYTES, BPF_CORE_READ(entry, d_name.name));
  for (__u32 word = 0; word < LB_NAME_BYTES / 8; word++) scratch->site.hash = mix(scratch->site.hash, words[word]);
  return 0;
}

static __always_inline enum lb_path_end read_path(__u32 scratch_index, struct dentry* entry) {
  for (__u32 depth = 0; depth < LB_MAX_NAMES && entry; depth++) {
    struct dentry* folder = BPF_CORE_READ(entry, d_parent);
    if (folder == entry && depth != 0) return LB_PATH_ROOTED;
    add_name(scratch_index, (__u64)entry);
    if (folder == entry) return LB_PATH_NONE;
    entry = folder;
  }
  return LB_PATH_CUT;
}

// Files of one name share a site, as a program may make memfds without end.
__noinline int file_site(__u32 slot, __u32 view, __u32 stack_site, __u64 inode_address) {
  const struct lb_process* process = process_in(slot);
  if (!process) return NO_SITE;
  const struct lb_table table = *table_of(process, view);
  const int index = table.id ? claim_scratch() : NO_SCRATCH;
  struct scratch* scratch = scratch_at(index);
  if (!scratch) return table.id ? (int)table.unknown_site : NO_SITE;
  struct inode* inode = (struct inode*)inode_address;
  struct lb_site_note* note = &scratch->note;
  begin_site(scratch, slot);
  note->kind = LB_NOTE_FILE;
  note->count = 0;
  note->stack_site = stack_site;
  note->device = BPF_CORE_READ(inode, i_sb, s_dev);
  note->path_end = read_path(index, first_name_of(inode));
  // A segment's inode is its id, which alone tells it from others.
  note->number =
      note->path_end == LB_PATH_NONE && *(__u32*)note->names[0] == SYSV_IN_LETTERS ? BPF_CORE_READ(inode, i_ino) : 0;
  scratch->site.hash = mix(mix(scratch->site.hash, note->number), (__u64)note->device << 32 | stack_site);
  return end_site(scratch, index, &table, 1);
}
