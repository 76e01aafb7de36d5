// One process's slot of the memory that is shared with the probes. It owns the slot, and makes every write to it.
#pragma once

#include "sources/bpf/count/update_queue.h"
#include "sources/bpf/kernel/kernel.h"
#include "sources/bpf/kernel/maps.h"

namespace livebytes {

class ProcessSlot {
 public:
  ProcessSlot(Kernel& kernel, UpdateQueue& updates, ProcessId process, std::uint32_t index)
      : kernel_(kernel), updates_(updates), process_(process), index_(index), shared_(kernel.slots[index]) {}
  ProcessSlot(const ProcessSlot&) = delete;
  ProcessSlot& operator=(const ProcessSlot&) = delete;
  ~ProcessSlot() { kernel_.slots.release(index_); }

  [[nodiscard]] std::uint32_t index() const { return index_; }
  // The probes change it meanwhile, so read it with load_shared.
  [[nodiscard]] const lb_process& state() const { return shared_; }

  // `slot` is null for the table that only names the stacks of findings.
  Status open_table(const ViewSlot* slot, std::uint32_t sample_bytes);
  // Gives pymalloc's arenas a stack of their own in the resident view.
  void add_arena_site();
  // The tables that do not outlast windows keep what they hold now, and are no longer shown as live.
  void close_window(Duration opened, Duration probes);
  // Makes every table keep what it holds now, and ends the hold.
  void freeze();
  // For good, as its interpreter's shutdown was not its end.
  void thaw();
  // A window on Python's objects alone. It seeks a bit for each lb_object_class.
  void begin_object_window(lb_limit limit, std::uint64_t sought);
  void close_object_window(Duration opened);

  void begin_window(std::uint64_t sizes_passed_over);
  void set_takes_fingerprints(bool takes) { store_shared<__u32>(shared_.takes_fingerprints, takes); }
  void set_limit(lb_limit limit) { store(shared_.limit, limit); }
  void set_children_can_wait(bool can) { store_shared<__u32>(shared_.children_can_wait, can); }
  void set_page_shift(std::uint32_t shift) { store_shared<__u32>(shared_.tables[LB_SLOT_RESIDENT].period, shift); }
  void set_mapping_shift(std::uint32_t shift) { store_shared<__u32>(shared_.mapping_shift, shift); }
  // Ends the coarser sampling of each kernel table that has ample room again.
  void relax_sampling();

  void set_hold(bool hold) { store_shared<__u32>(shared_.hold, hold); }
  void set_anchor(int tid) { store_shared<__u32>(shared_.anchor_tid, tid); }
  void note_probes_overlap() { store_shared<__u32>(shared_.probes_overlap, 1); }
  void set_sees_every_block(bool sees) { store_shared<__u32>(shared_.sees_every_block, sees); }
  void set_python(lb_python python);
  void set_code_bytes(std::uint64_t bytes) { store_shared<__u64>(shared_.code_bytes, bytes); }
  // `mapped` is the probes' count of new code from before the mappings were read.
  void note_code_seen(std::uint32_t mapped);

 private:
  static void store(lb_limit& shared, lb_limit limit) {
    store_shared<__u64>(shared.work_ns, limit.work_ns);
    store_shared<__u64>(shared.calls, limit.calls);
  }

  Kernel& kernel_;
  UpdateQueue& updates_;
  const ProcessId process_;
  const std::uint32_t index_;
  lb_process& shared_;
  std::uint64_t unknown_frees_before_window_ = 0;
};

}  // namespace livebytes
