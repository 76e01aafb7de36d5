// Tells userspace the name, file and lines of each code object of a new stack, while the object surely exists.
// Few of these functions call each other, as a chain of calls has only 512 bytes of stack.
#pragma once

#include "probes/python.h"

enum code_need { CODE_UNREADABLE, CODE_KNOWN, CODE_TO_SEND };

MAP(LRU_HASH, __u64, __u8, 64 << 10, 0) known_code SEC(".maps");

// `limit` must be a constant, as the size of an event must.
static __always_inline int send_object(const struct scratch* scratch, __u64 object, __u64 size, __u64 limit) {
  const __u64 piece = limit < SMALLEST_PAGE ? limit : SMALLEST_PAGE;
  const __u64 room = settings.reads_hidden_pages ? limit + piece : limit;
  struct lb_code_event* event = bpf_ringbuf_reserve(&events, sizeof(*event) + room, 0);
  if (!event) return 0;
  *event = scratch->python.announcement;
  for (__u64 done = 0; done < limit && done < size; done += piece) {
    if (!read_user_across((void*)(event + 1) + done, size - done < piece ? size - done : piece, piece, object + done))
      continue;
    // Part of an object would mislead. A read that must fail blanks its head.
    bpf_probe_read_user(event + 1, piece, 0);
    break;
  }
  bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
  return 1;
}

// Sends one of the objects of the code object that the walk holds.
__noinline int send_code_part(__u32 scratch_index, __u32 part) {
  struct scratch* scratch = scratch_at(scratch_index);
  const struct lb_python* python = python_of(scratch);
  if (!scratch || !python) return 0;
  const struct lb_python_layout* layout = &python->layout;
  scratch->python.announcement.part = part;
  __u64 object = word_at(&scratch->python, layout->code_lines);
  if (part == LB_CODE_NAME) object = word_at(&scratch->python, layout->code_qualified_name);
  if (part == LB_CODE_FILE) object = word_at(&scratch->python, layout->code_file);

  __u64 length = 0;
  read_user(&length, sizeof(length), object + layout->object_length);
  __u64 size = layout->bytes_data + length;
  if (part != LB_CODE_LINES) {
    // Room for the widest characters, but not beyond the page on which the narrowest would end unless that can be read.
    size = layout->text_data + 24 + 4 * length;
    __u8 last = 0;
    if (read_user(&last, 1, object + size - 1)) {
      size = ((object + layout->text_data + length) | (SMALLEST_PAGE - 1)) + 1 - object;
    }
  }
  if (size <= 512) return send_object(scratch, object, size, 512);
  return size <= 4096 ? send_object(scratch, object, size, 4096) : send_object(scratch, object, size, 65536);
}

// For one of the stack's Python words. Unless userspace knows its code object, the walk then holds that.
__noinline int take_unknown_code(__u32 scratch_index, __u32 index) {
  struct scratch* scratch = scratch_at(scratch_index);
  const struct lb_python* python = python_of(scratch);
  if (!scratch || !python) return CODE_UNREADABLE;
  __u64 place = scratch->native_depth + index;
  barrier_var(place);
  if (place >= scratch->site.stack.depth || place >= LB_MAX_WORDS) return CODE_KNOWN;
  const __u64 word = scratch->site.stack.frames[place];
  if (word >> LB_WORD_SHIFT != LB_WORD_PYTHON) return CODE_KNOWN;
  const __u64 id = (word & LB_WORD_VALUE_MASK) >> LB_POSITION_BITS;
  const __u64 key = lb_known_code_key(id, python->process);
  if (bpf_map_lookup_elem(&known_code, &key)) return CODE_KNOWN;
  struct python_walk* walk = &scratch->python;
  if (!copy_object(walk, walk->codes[index & (LB_MAX_PYTHON_FRAMES - 1)], python->code_bytes)) return CODE_UNREADABLE;
  const __u32 first_line = field_at(walk, python->layout.code_first_line);
  walk->announcement = (struct lb_code_event){LB_EVENT_CODE, scratch->slot, id, LB_CODE_NAME, first_line};
  walk->announcement_key = key;
  return CODE_TO_SEND;
}

__noinline int note_code_as_known(__u32 scratch_index) {
  const struct scratch* scratch = scratch_at(scratch_index);
  const __u8 known = 1;
  if (scratch) bpf_map_update_elem(&known_code, &scratch->python.announcement_key, &known, BPF_ANY);
  return 0;
}

static __always_inline int announce_all_code(__u32 scratch_index) {
  for (__u32 index = 0; index < LB_MAX_PYTHON_FRAMES; index++) {
    const int need = take_unknown_code(scratch_index, index);
    if (need == CODE_KNOWN) continue;
    if (need != CODE_TO_SEND || !send_code_part(scratch_index, LB_CODE_NAME) ||
        !send_code_part(scratch_index, LB_CODE_FILE) || !send_code_part(scratch_index, LB_CODE_LINES))
      return 0;
    note_code_as_known(scratch_index);
  }
  return 1;
}
