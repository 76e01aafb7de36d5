#include "sources/bpf/count/update_queue.h"

namespace livebytes {
namespace {

// 0 for an update that must not be dropped.
std::size_t bytes_if_droppable(const Update& update) {
  if (std::holds_alternative<lb_mapping_event>(update) || std::holds_alternative<lb_fingerprint_event>(update) ||
      std::holds_alternative<lb_call_event>(update))
    return sizeof(Update);
  if (std::holds_alternative<EventOf<lb_handle_event>>(update)) return sizeof(Update) + sizeof(lb_handle_event);
  const auto* finding = std::get_if<EventOf<lb_finding_event>>(&update);
  if (finding == nullptr) return 0;
  const bool is_death =
      finding->event->finding == LB_FINDING_FATAL_SIGNAL || finding->event->finding == LB_FINDING_OOM_KILL;
  return is_death ? 0 : sizeof(Update) + sizeof(lb_finding_event);
}

}  // namespace

void UpdateQueue::post(Update update) {
  const std::size_t bytes = bytes_if_droppable(update);
  // Lines of --calls must not crowd out what the figures need.
  const std::size_t room = std::holds_alternative<lb_call_event>(update) ? most_bytes_ / 2 : most_bytes_;
  const std::lock_guard lock(mutex_);
  if (droppable_bytes_ + bytes > room) {
    ++batch_.dropped;
    return;
  }
  droppable_bytes_ += bytes;
  batch_.updates.push_back(std::move(update));
}

void UpdateQueue::mark_complete_until(Duration time) {
  const std::lock_guard lock(mutex_);
  batch_.complete_until = time;
}

UpdateQueue::Batch UpdateQueue::take() {
  const std::lock_guard lock(mutex_);
  droppable_bytes_ = 0;
  return std::exchange(batch_, {.complete_until = batch_.complete_until});
}

}  // namespace livebytes
