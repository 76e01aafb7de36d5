#include "session/sink_worker.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "base/log.h"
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
    waiting.push_back(std::move(letter));
    if (waiting.size() > (sink->waits_for() == SnapshotSink::WaitsFor::kReader ? 1 : kMostWaiting)) {
      // The oldest that is ordinary, or else the one before the newest.
      const auto dropped = std::ranges::find(waiting.begin(), waiting.end() - 2, Kind::kOrdinary, &Letter::kind);
      std::next(dropped)->skipped_before += dropped->skipped_before + 1;
      waiting.erase(dropped);
    }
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
    const bool is_last = letter.kind == Kind::kLast;
    // On a thread of its own, an exception would end the program without its other outputs.
    try {
      if (letter.skipped_before != 0) sink->note_skipped(letter.skipped_before);
      if (!is_last) return sink->take(letter.snapshot);
      if (!sink->finish(letter.snapshot)) failed = true;
    } catch (const std::exception& error) {
      if (!failed.exchange(true)) log_line(std::string("an output failed: ") + error.what());
    }
    if (!is_last) return;
    closed = true;
    done.notify();
  }

  void run() {
    while (!closed) {
      if (const std::optional<Letter> letter = take_next()) {
        deliver(*letter);
      } else {
        const auto longest = std::chrono::milliseconds(sink->input_fd() < 0 ? 1000 : 100);
        wait_readable({arrived.fd(), sink->input_fd()}, monotonic_now() + longest);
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

std::optional<Duration> SinkWorker::waiting_since() const { return mailbox_->sink->waiting_since(); }

bool SinkWorker::failed() const { return mailbox_->failed; }

}  // namespace livebytes
