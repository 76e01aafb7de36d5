// What rows and processes have gained lately: over the later half of the trace, and about a minute at most.
#pragma once

#include "model/history.h"

namespace livebytes {

// The snapshot must outlive it.
class RecentChange {
 public:
  RecentChange() = default;
  explicit RecentChange(const Snapshot& snapshot);

  // Zero if there is no earlier snapshot, and every change is then zero too.
  [[nodiscard]] Duration span() const { return span_; }
  [[nodiscard]] std::int64_t of(const Stack& stack) const;
  // For a row of a past process: less what it held at the start of the span, or 0 if it had ended by then.
  [[nodiscard]] std::int64_t lost_with(const Stack& stack) const;
  // Of its RSS. One that is younger than the span counts from when it was first seen.
  [[nodiscard]] std::int64_t of(const Process& process) const;

 private:
  const History* history_ = nullptr;
  std::size_t point_ = 0;
  Duration span_{};
};

}  // namespace livebytes
