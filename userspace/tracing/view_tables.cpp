#include "tracing/view_tables.h"

#include "kernel/maps.h"
#include "plan/view_slots.h"

namespace livebytes {

Status ViewTables::open(std::optional<View> view, std::uint32_t sample_bytes) {
  const auto unknown_site = kernel_.sites.take_spare();
  if (!unknown_site)
    return Error("it is not traced, as too many processes are").with_hint("trace fewer processes at once");
  const bool sampled = view && lb_is_sampled(slot_of(*view)->slot);
  const lb_table table{kernel_.sites.new_table_id(), *unknown_site,
                       view == View::kResident ? LB_FINEST_PAGE_SHIFT
                       : sampled               ? sample_bytes
                                               : 0};
  updates_.post(TableOpened{process_, view, table});
  lb_table& shared = shared_.tables[view ? slot_of(*view)->slot : LB_SLOT_FINDINGS];
  shared.unknown_site = table.unknown_site;
  shared.period = table.period;
  store_shared(shared.id, table.id);
  return {};
}

void ViewTables::add_arena_site() {
  const std::uint32_t table = shared_.tables[LB_SLOT_RESIDENT].id;
  const auto site = table == 0 || shared_.arena_site != 0 ? std::nullopt : kernel_.sites.take_spare();
  if (!site) return;
  const std::uint64_t word = lb_word(LB_WORD_MARK, LB_MARK_ARENA);
  updates_.post(SiteFound{table, *site, word | std::uint64_t{table} << 8, true, {word}});
  store_shared<__u32>(shared_.arena_site, *site);
}

void ViewTables::close(const ViewSet& views, Duration opened) {
  for (const View view : views) store_shared<__u32>(shared_.tables[slot_of(view)->slot].id, 0);
  shared_.blocks = {};
  store_shared<__u32>(shared_.least_period, 0);
  updates_.post(WindowClosed{process_, views, opened, monotonic_now()});
}

void ViewTables::freeze() {
  store_shared<__u32>(shared_.frozen, 1);
  store_shared<__u32>(shared_.hold, 0);
}

}  // namespace livebytes
