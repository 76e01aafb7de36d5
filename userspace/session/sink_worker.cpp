#include "session/sink_worker.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "base/wakeup.h"

namespace livebytes {

struct SinkWorker::Mailbox {
  enum class Kind : std::uint8_t { kOrdinary, kIrreplaceable, kLast };
  struct Letter {
    SnapshotRef snapshot;
    Kind kind;
    std::uint64_t skipped_before = 0;
  };

  std::unique_ptr<SnapshotSink> sink;
  Wakeup arrived;
  Wakeup done;
  std::atomic<bool> closed{false};
  std::atomic<bool> failed{false};
  std::mutex mutex;
  std::deque<Letter> waiting;

  void post(Letter letter) {
    if (sink->waits_for() == SnapshotSink::WaitsFor::kNothing) return deliver(letter);
    const std::lock_guard lock(mutex);
    if (!waiting.empty() && (waiting.back().kind == Kind::kOrdinary || waiting.size() == kMostWaiting)) {
      letter.skipped_before = waiting.back().skipped_before + 1;
      waiting.pop_back();
    }
    waiting.push_back(std::move(letter));
    arrived.notify();
  }

  std::optional<Letter> take_next() {
    const std::lock_guard lock(mutex);
    if (waiting.empty()) return std::nullopt;
    Letter letter = std::move(waiting.front());
    waiting.pop_front();
    return letter;
  }

  void deliver(const Letter& letter) {
    if (letter.skipped_before != 0) sink->note_skipped(letter.skipped_before);
    if (letter.kind != Kind::kLast) return sink->take(letter.snapshot);
    failed = !sink->finish(letter.snapshot);
    closed = true;
    done.notify();
  }

  void run() {
    while (!closed) {
      if (const std::optional<Letter> letter = take_next()) {
        deliver(*letter);
      } else {
        wait_readable({arrived.fd(), sink->input_fd()}, monotonic_now() + std::chrono::seconds(1));
        (void)arrived.take();
      }
      if (!closed) sink->handle_input();
    }
  }
};

SinkWorker::SinkWorker(std::unique_ptr<SnapshotSink> sink)
    : waits_for_(sink->waits_for()), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->sink = std::move(sink);
  if (waits_for_ == SnapshotSink::WaitsFor::kNothing) return;
  const SignalsBlocked blocked;
  thread_ = std::thread([mailbox = mailbox_] { mailbox->run(); });
}

SinkWorker::~SinkWorker() {
  if (!thread_.joinable()) return;
  const bool finished = mailbox_->closed.exchange(true);
  mailbox_->arrived.notify();
  if (finished || !waits_for_reader()) {
    thread_.join();
  } else {
    mailbox_->sink->abandon();
    thread_.detach();
  }
}

void SinkWorker::offer(const SnapshotRef& snapshot, bool irreplaceable) {
  mailbox_->post({snapshot, irreplaceable ? Mailbox::Kind::kIrreplaceable : Mailbox::Kind::kOrdinary});
}

void SinkWorker::finish(const SnapshotRef& last) { mailbox_->post({last, Mailbox::Kind::kLast}); }

int SinkWorker::done_fd() const { return mailbox_->done.fd(); }

bool SinkWorker::failed() const { return mailbox_->failed; }

}  // namespace livebytes
