#include "exporters/sinks/push_sink.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/log.h"
#include "exporters/push/pusher.h"

namespace livebytes {
namespace {

constexpr Duration kLastPushTime = std::chrono::seconds(3);

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

bool has_stacks_in(const Snapshot& snapshot, const ViewSet& views) {
  return std::ranges::any_of(snapshot.stacks, [&](const Stack& stack) { return views.contains(stack.view); });
}

}  // namespace

// The thread of one store. While it is busy only the latest snapshot waits.
class PushSink::Courier {
 public:
  struct Parcel {
    SnapshotRef snapshot;  // null for none
    ViewSet views;
    bool is_last = false;
  };

  Courier(Store store, const PushOptions& options, int cancel_fd) : pusher_(store, options, cancel_fd) {
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
  }
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier() { end(); }

  void offer(Parcel parcel) {
    const std::lock_guard lock(mutex_);
    waiting_ = std::move(parcel);
    changed_.notify_all();
  }

  void wait_until_done(Duration deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, deadline - monotonic_now(), [this] { return is_done_; });
  }

  // Returns whether the store has been of any use. Its waits must have been cancelled.
  bool end() {
    {
      const std::lock_guard lock(mutex_);
      waiting_.is_last = true;
      changed_.notify_all();
    }
    if (thread_.joinable()) thread_.join();
    return !pusher_.has_only_failed();
  }

 private:
  void run() {
    std::unique_lock lock(mutex_);
    while (!is_done_) {
      changed_.wait(lock, [this] { return waiting_.snapshot || waiting_.is_last; });
      Parcel parcel = std::exchange(waiting_, {});
      lock.unlock();
      if (parcel.snapshot) pusher_.push(*parcel.snapshot, parcel.views);
      parcel.snapshot.reset();
      lock.lock();
      is_done_ = parcel.is_last;
    }
    changed_.notify_all();
  }

  Pusher pusher_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Parcel waiting_;
  bool is_done_ = false;
  std::thread thread_;
};

PushSink::PushSink(PushOptions options, View usual) : options_(std::move(options)), usual_(usual) {
  options_.labels.try_emplace("host", host_name());
  for (const auto& [store, url] : options_.urls)
    couriers_.push_back(std::make_unique<Courier>(store, options_, cancel_.fd()));
}

PushSink::~PushSink() { cancel_.notify(); }

ViewSet PushSink::views_of(const Snapshot& snapshot) {
  if (options_.views.empty()) return views_to_push(snapshot, usual_);
  for (const View view : options_.views) {
    if (std::ranges::count(snapshot.views, view) == 0 && untraced_.insert(view).second)
      log_line(fmt::format("--push-view: the {} view is not traced, so it is not pushed", name_of(view)));
  }
  return options_.views;
}

void PushSink::take(const SnapshotRef& snapshot) {
  if (next_push_ && snapshot->elapsed < *next_push_) return;
  const ViewSet views = views_of(*snapshot);
  if (!has_stacks_in(*snapshot, views)) return;
  // Snapshots come a little early or late, which must not cost a whole interval of theirs.
  next_push_ = snapshot->elapsed + options_.interval - options_.interval / 20;
  for (const auto& courier : couriers_) courier->offer({snapshot, views});
}

bool PushSink::finish(const SnapshotRef& last) {
  const ViewSet views = views_of(*last);
  if (!next_push_ && !has_stacks_in(*last, views)) log_line("nothing was pushed, as no stack was found to push");
  for (const auto& courier : couriers_) courier->offer({last, views, true});
  const Duration deadline = monotonic_now() + kLastPushTime;
  for (const auto& courier : couriers_) courier->wait_until_done(deadline);
  cancel_.notify();
  bool all_pushed = untraced_.empty();
  for (const auto& courier : couriers_) all_pushed &= courier->end();
  return all_pushed;
}

}  // namespace livebytes
