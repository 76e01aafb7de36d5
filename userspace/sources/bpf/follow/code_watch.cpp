#include "sources/bpf/follow/code_watch.h"

#include "process/procfs.h"

namespace livebytes {
namespace {

// A loader takes microseconds, unless it is kept waiting. After this, its code is found when the process is measured.
constexpr Duration kLongestLoad = std::chrono::milliseconds(500);

std::optional<std::uint64_t> read_code_bytes(int tid) {
  const auto status = read_status(tid);
  return status && status->has_memory ? std::optional(status->code_bytes) : std::nullopt;
}

}  // namespace

bool CodeWatch::expects_code(Duration now) {
  const std::uint64_t ranges = load_shared(slot_.state().possible_code_ranges);
  if (std::exchange(ranges_seen_, ranges) != ranges) expected_until_ = now + kLongestLoad;
  return now < expected_until_;
}

bool CodeWatch::has_changed(int tid) const {
  const auto bytes = needed_ ? read_code_bytes(tid) : std::nullopt;
  const lb_process& state = slot_.state();
  return bytes &&
         (*bytes != load_shared(state.code_bytes) || load_shared(state.code_mapped) != load_shared(state.code_seen));
}

void CodeWatch::begin_reading(int tid) {
  if (needed_) slot_.set_code_bytes(read_code_bytes(tid).value_or(0));
}

void CodeWatch::end_reading(int tid) {
  if (!has_changed(tid)) return;
  // It is not known which code was read, so no size may pass for unchanged.
  slot_.set_code_bytes(0);
  expected_until_ = monotonic_now() + kLongestLoad;
}

}  // namespace livebytes
