#include "sources/bpf/count/call_log.h"

#include <fmt/core.h>

#include "base/log.h"
#include "model/names.h"

namespace livebytes {

void CallLog::add(const lb_call_event& call, Duration started, View view, const std::shared_ptr<const Frames>& frames) {
  std::string& place = places_[frames];
  if (place.empty()) place = FrameNames().line(*frames);
  lines_ += fmt::format("{:.6f} tid {} {} {} {:#x} {} {} {}\n", to_seconds(Duration(call.time_ns) - started), call.tid,
                        name_of(view), call.freed ? "free" : "alloc", call.address, call.size,
                        call.freed ? "from" : "at", place);
  ++waiting_;
}

void CallLog::print() {
  if (waiting_ != 0 && !log_lines(std::exchange(lines_, {}))) dropped_ += waiting_;
  waiting_ = 0;
  places_.clear();
}

}  // namespace livebytes
