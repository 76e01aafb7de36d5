#include "sources/bpf/follow/process_slot.h"

#include <random>

namespace livebytes {

Status ProcessSlot::open_table(const ViewSlot* slot, std::uint32_t sample_bytes) {
  const auto stackless_site = kernel_.sites.take_reserved();
  if (!stackless_site)
    return Error("it is not traced, as too many processes are").with_hint("trace fewer processes at once");
  std::uint32_t period = slot && lb_is_sampled(slot->slot) ? sample_bytes : 0;
  if (slot && slot->counted == Counted::kPages)
    period = std::max<std::uint32_t>(shared_.tables[slot->slot].period, LB_FINEST_PAGE_SHIFT);
  const std::uint32_t id = kernel_.sites.new_table_id();
  if (slot && slot->counted == Counted::kBlocks && period == 0) kernel_.sites.follow_peak(id);
  updates_.post(TableOpened{process_, slot, TableId{id}, SiteId{*stackless_site}, period != 0});

  lb_table& table = shared_.tables[slot ? slot->slot : LB_SLOT_FINDINGS];
  table.unknown_site = *stackless_site;
  table.period = period;
  store_shared<__u32>(table.id, id);
  return {};
}

void ProcessSlot::add_arena_site() {
  const std::uint32_t table = shared_.tables[LB_SLOT_RESIDENT].id;
  const auto site = table == 0 || shared_.arena_site != 0 ? std::nullopt : kernel_.sites.take_reserved();
  if (!site) return;
  const std::uint64_t word = lb_word(LB_WORD_MARK, LB_MARK_ARENA);
  updates_.post(SiteFound{TableId{table}, SiteId{*site}, word | std::uint64_t{table} << 8, true, {word}});
  store_shared<__u32>(shared_.arena_site, *site);
}

void ProcessSlot::begin_window(std::uint64_t sizes_passed_over) {
  unknown_frees_before_window_ = load_shared(shared_.unknown_frees);
  store_shared<__u64>(shared_.sizes_passed_over, sizes_passed_over);
  store_shared<__u32>(shared_.window_over, 0);
}

void ProcessSlot::close_window(Duration opened, Duration probes) {
  for (const ViewSlot& slot : kViewSlots) {
    if (slot.view->pauses) store_shared<__u32>(shared_.tables[slot.slot].id, 0);
  }
  shared_.blocks = {};
  store_shared<__u32>(shared_.least_period, 0);
  updates_.post(WindowClosed{process_, opened, monotonic_now(), probes,
                             load_shared(shared_.unknown_frees) - unknown_frees_before_window_,
                             shared_.sizes_passed_over == 0});
}

void ProcessSlot::begin_object_window(lb_limit limit, std::uint64_t sought) {
  store_shared<__u64>(shared_.sought_objects, sought);
  store_shared<__u32>(shared_.objects_over, 0);
  store(shared_.object_limit, limit);
}

void ProcessSlot::close_object_window(Duration opened) {
  store_shared<__u32>(shared_.tables[LB_SLOT_PYTHON].id, 0);
  store_shared<__u64>(shared_.object_limit.calls, 0);
  updates_.post(WindowClosed{
      .process = process_, .start = opened, .end = monotonic_now(), .is_whole = false, .has_only_objects = true});
}

void ProcessSlot::thaw() {
  store_shared<__u8>(shared_.python.freezes, 0);
  store_shared<__u64>(shared_.ending_ns, 0);
  store_shared<__u32>(shared_.frozen_by_python, 0);
  store_shared<__u32>(shared_.frozen, 0);
}

void ProcessSlot::freeze() {
  store_shared<__u32>(shared_.frozen, 1);
  set_hold(false);
}

void ProcessSlot::relax_sampling() {
  const auto relax = [](const lb_room& room, lb_share& share, __u32& least) {
    if (load_shared(least) == 0 || load_shared(room.left) < 2 * load_shared(room.low)) return;
    store_shared<__u32>(least, 0);
    store_shared<__s64>(share.coarsened_at, 0);
  };
  relax(kernel_.programs->shared().block_room, shared_.blocks, shared_.least_period);
  relax(kernel_.programs->shared().page_room, shared_.pages, shared_.least_page_shift);
}

void ProcessSlot::set_python(lb_python python) {
  // The probes read the rest only once the runtime's address is there.
  const __u64 runtime = std::exchange(python.runtime, 0);
  shared_.python = python;
  store_shared(shared_.python.runtime, runtime);
}

void ProcessSlot::note_code_seen(std::uint32_t mapped) {
  static std::mt19937_64 random(std::random_device{}());
  store_shared<__u64>(shared_.code_salt, random());
  store_shared<__u32>(shared_.code_seen, mapped);
}

}  // namespace livebytes
