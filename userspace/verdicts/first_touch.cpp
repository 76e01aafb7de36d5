#include "verdicts/first_touch.h"

#include <algorithm>

#include "verdicts/lines.h"
#include "verdicts/stack_signs.h"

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

bool may_be_an_old_arena(const Stack& toucher, double touched_bytes) {
  // One arena and a pool of each size can have 1.5 MiB untouched. Sampling may make that seem twice as much.
  constexpr double kMostUntouched = 3 << 20;
  const auto is_python = [](const FrameRef& frame) { return frame->language == Language::kPython; };
  return touched_bytes <= kMostUntouched && std::ranges::any_of(*toucher.frames, is_python);
}

bool fills_its_own_memory(const Subject& subject, const Stack& toucher, double gain, bool in_old_space) {
  const std::string* place = subject.named(toucher).place;
  double held = 0;
  double freed = 0;
  for (const Stack* row : subject.rows) {
    if (row->view != View::kHeap || subject.named(*row).place != place) continue;
    held += static_cast<double>(row->live_bytes);
    freed += static_cast<double>(freed_by(*row));
  }
  // An array that doubles has freed about as much as it holds.
  const bool fills_its_blocks = held >= gain / 2 && freed <= 1.5 * held;
  return fills_its_blocks || (in_old_space && freed < gain);
}

std::optional<LastingLine> lasting_line_of(const Subject& subject, const Stack& toucher, double per_second) {
  struct Lasting {
    const Stack* row = nullptr;
    double bytes = 0;
    double allocated = 0;
    std::set<Duration> windows;
  };
  std::map<std::string, Lasting> lines;
  double all_bytes = 0;
  double seconds = 0;
  for (const Window& window : subject.windows) {
    for (const Stack& row : window.stacks) {
      if (row.view != View::kHeap) continue;
      Lasting& line = lines.try_emplace(line_name(row, subject.names), Lasting{&row}).first->second;
      line.bytes += static_cast<double>(row.live_bytes);
      line.allocated += static_cast<double>(row.allocated_bytes);
      line.windows.insert(window.start);
      all_bytes += static_cast<double>(row.live_bytes);
    }
    // A window keeps what its first half allocated.
    seconds += to_seconds(window.end - window.start) / 2;
  }
  if (lines.empty()) return std::nullopt;
  const Lasting& most = std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.bytes; })->second;
  // Any block may outlast one short window by chance.
  const bool is_no_chance =
      2 * most.windows.size() >= subject.windows.size() && (most.windows.size() >= 2 || seconds >= 1);
  // Requests outlast a short window too, but far more of them than the process grows by.
  const bool agrees = most.bytes >= 0.9 * all_bytes && all_bytes <= 2 * per_second * seconds &&
                      filling_place(*most.row, subject.names) == *subject.named(toucher).place;
  // A leak allocates in both halves of a window, and keeps all that it did in the first.
  const bool is_steady = most.allocated >= 1.4 * most.bytes && most.allocated <= 4 * most.bytes;
  // A window that ends within a step still has that step's activations.
  const double steps = subject.course.gain_since(0, &History::OwnerSample::steps);
  const double steps_a_second = steps / subject.course.seconds_since(0);
  const bool spans_steps = steps == 0 || steps_a_second * seconds >= 2 * static_cast<double>(subject.windows.size());
  return is_no_chance && agrees && is_steady && spans_steps ? std::optional(LastingLine{most.row, most.windows.size()})
                                                            : std::nullopt;
}

}  // namespace livebytes
