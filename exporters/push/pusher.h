// Pushes snapshots to one store, in requests of a size that it takes, and logs when that fails or works again.
#pragma once

#include <set>

#include "exporters/push/protocols.h"
#include "exporters/push/series.h"

namespace livebytes {

class Pusher {
 public:
  // Once `cancel_fd` is readable, every wait ends.
  Pusher(Store store, PushOptions options, int cancel_fd);

  // Waits for the store, and throws nothing.
  void push(const Snapshot& snapshot, const ViewSet& views);

  // Whether there was something to push, and the store has taken none of it.
  [[nodiscard]] bool has_only_failed() const { return !causes_told_.empty() && !has_succeeded_; }

 private:
  struct Batch {
    std::vector<LabelledProfile> profiles;
    std::vector<const Series*> series;
    std::size_t bytes = 0;  // as Pyroscope's rate limit counts them
  };

  std::optional<Refusal> push_all(const Snapshot& snapshot, std::vector<Series>& all, bool& any_sent);
  std::optional<Refusal> send(const Batch& batch, const StoreAccess& access);
  void tell_of(const Refusal& refusal);

  const Protocol& protocol_;
  const std::string url_;
  const PushOptions options_;
  const int cancel_fd_;
  HttpClient client_;
  AllocatedSoFar allocated_;
  Duration next_request_{};
  std::set<std::string> causes_told_;  // since the last push that worked
  std::uint64_t failed_pushes_ = 0;    // the same
  bool has_succeeded_ = false;
};

}  // namespace livebytes
