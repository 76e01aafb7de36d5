#include "verdicts/first_touch.h"

#include <algorithm>

#include "verdicts/causes.h"
#include "verdicts/lines.h"

namespace livebytes {

bool can_own_pages(const Stack& toucher, FrameNames& names) {
  const FrameRef* blamed = names.blamed_frame(*toucher.frames);
  return blamed != nullptr && !is_python_arena(toucher) && !(*blamed)->function.empty() &&
         (is_managed(**blamed) || (*blamed)->module);
}

std::set<std::string> places_that_allocate(const Subject& subject, double least_bytes) {
  std::set<std::string> places;
  for (const Stack* row : subject.rows) {
    if (row->view == View::kHeap && static_cast<double>(row->allocated_bytes) >= least_bytes)
      places.insert(*subject.named(*row).place);
  }
  return places;
}

bool fills_its_own_memory(const Subject& subject, const Stack& toucher, double gain, bool in_old_space) {
  const std::string* place = subject.named(toucher).place;
  double held = 0;
  double freed = 0;
  for (const Stack* row : subject.rows) {
    if (row->view != View::kHeap || subject.named(*row).place != place) continue;
    held += static_cast<double>(row->live_bytes);
    freed += static_cast<double>(row->allocated_bytes - std::min(row->allocated_bytes, row->live_bytes));
  }
  // An array that doubles has freed about as much as it holds.
  const bool fills_its_blocks = held >= gain / 2 && freed <= 1.5 * held;
  return fills_its_blocks || (in_old_space && freed < gain);
}

std::size_t windows_that_bear_out(const Subject& subject, const Stack& toucher, double per_second) {
  const std::string place = filling_place(toucher, subject.names);
  std::size_t outlasted = 0;
  double own_bytes = 0;
  double all_bytes = 0;
  double seconds = 0;
  for (const Window& window : subject.windows) {
    const double before = own_bytes;
    for (const Stack& row : window.stacks) {
      if (row.view != View::kHeap) continue;
      all_bytes += static_cast<double>(row.live_bytes);
      if (filling_place(row, subject.names) == place) own_bytes += static_cast<double>(row.live_bytes);
    }
    if (own_bytes > before) ++outlasted;
    // A window keeps what its first half allocated.
    seconds += to_seconds(window.end - window.start) / 2;
  }
  // Requests outlast a short window too, but far more of them than the process grows by.
  const bool agrees = outlasted >= std::max<std::size_t>(2, subject.windows.size() / 2) &&
                      own_bytes >= 0.9 * all_bytes && all_bytes <= 2 * per_second * seconds;
  return agrees ? outlasted : 0;
}

}  // namespace livebytes
