#include "base/log.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "base/wakeup.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostWaitingBytes = 256 << 10;

struct WaitingLines {
  std::mutex mutex;
  std::condition_variable added;
  Wakeup drained;
  std::string text;
  std::uint64_t dropped = 0;

  bool add(const std::string& line) {
    const std::lock_guard lock(mutex);
    if (dropped != 0 || text.size() > kMostWaitingBytes) {
      ++dropped;
    } else {
      text += line;
    }
    (void)drained.take();
    added.notify_one();
    return dropped == 0;
  }

  std::string take() {
    std::unique_lock lock(mutex);
    if (text.empty()) drained.notify();
    added.wait(lock, [this] { return !text.empty(); });
    if (dropped != 0) {
      text += "livebytes: " + std::to_string(std::exchange(dropped, 0)) +
              " messages were dropped, as nothing was reading them\n";
    }
    return std::exchange(text, {});
  }
};

// It and its thread last until the program ends, as that thread may be stuck in a write.
WaitingLines& waiting_lines() {
  static WaitingLines* const lines = [] {
    auto* made = new WaitingLines;
    const SignalsBlocked blocked;
    std::thread([made] {
      while (true) (void)write_all(STDERR_FILENO, made->take());
    }).detach();
    return made;
  }();
  return *lines;
}

std::atomic<bool> in_background{false};
std::atomic<bool> verbose_output{false};

}  // namespace

bool log_lines(const std::string& lines) {
  return in_background ? waiting_lines().add(lines) : static_cast<bool>(write_all(STDERR_FILENO, lines));
}

void log_line(std::string_view message) { log_lines("livebytes: " + printable(message) + "\n"); }

BackgroundLog::BackgroundLog() { in_background = true; }

BackgroundLog::~BackgroundLog() {
  let_log_drain();
  in_background = false;
}

int log_drained_fd() { return in_background ? waiting_lines().drained.fd() : -1; }

void let_log_drain() {
  if (in_background) wait_readable({log_drained_fd()}, monotonic_now() + std::chrono::milliseconds(500));
}

void set_verbose(bool verbose) { verbose_output = verbose; }
bool is_verbose() { return verbose_output; }

}  // namespace livebytes
