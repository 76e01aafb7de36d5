// Sorts a snapshot's stacks into the series that a store keeps: one for each process and view.
#pragma once

#include <unordered_map>

#include "exporters/pprof/profile_writer.h"
#include "exporters/push/options.h"

namespace livebytes {

// With livebytes's own, and those of a sample, that stays under Pyroscope's 30.
inline constexpr std::size_t kMostPushLabels = 12;

struct Series {
  Labels labels;
  View view;
  std::vector<ProfileSample> samples;
};

// Those that make up the whole heap, as far as they are traced; `usual` is the view of the other outputs.
ViewSet views_to_push(const Snapshot& snapshot, View usual);

// Processes whose labels are the same share one, as a store may keep only one profile for a series and a moment.
std::vector<Series> series_of(const Snapshot& snapshot, const ViewSet& views, const Labels& extra_labels);

// What each stack had allocated when a store last took it, for a store that wants only what came since.
class AllocatedSoFar {
 public:
  void forget_all_but(const std::vector<Series>& all);
  void subtract_from(Series& series) const;
  void note_taken(const Series& series);

 private:
  std::unordered_map<StackId, Amount> totals_;
};

}  // namespace livebytes
