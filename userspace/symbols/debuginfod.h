// Fetches debug files from debuginfod servers in the background. elfutils' debuginfod-find makes the requests, so that
// no network code runs in this process, and one that hangs can be killed.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "elf/binary.h"

namespace livebytes {

class DebugDownload {
 public:
  struct Files {
    std::optional<ElfFile> debug;  // unset if no server has it
    std::optional<ElfFile> shared_debug;
  };

  explicit DebugDownload(std::string build_id) : build_id_(std::move(build_id)) {}

  // Puts it before those that no frame has needed yet.
  void hurry() { is_urgent_ = true; }
  [[nodiscard]] bool is_done() const { return answer_.wait_for(Duration()) == std::future_status::ready; }
  void wait() const { answer_.wait(); }
  // Once, when it is done.
  Result<Files> take() { return answer_.get(); }

 private:
  friend class Debuginfod;

  const std::string build_id_;
  std::atomic<bool> is_urgent_ = false;
  std::promise<Result<Files>> promise_;
  std::future<Result<Files>> answer_ = promise_.get_future();
};

// The client's path.
Result<std::string> find_debuginfod_client();

class Debuginfod {
 public:
  explicit Debuginfod(const std::vector<std::string>& urls);
  Debuginfod(const Debuginfod&) = delete;
  Debuginfod& operator=(const Debuginfod&) = delete;
  // Ends the downloads at once, which then are never done.
  ~Debuginfod();

  // Null for what is no build id. A download that is dropped before it begins is not made.
  std::shared_ptr<DebugDownload> ask(const std::string& build_id);

 private:
  void work();
  // Null once it is time to stop.
  std::shared_ptr<DebugDownload> next_download();
  [[nodiscard]] Result<DebugDownload::Files> fetch_files(const std::string& build_id) const;
  [[nodiscard]] Result<std::optional<ElfFile>> fetch(const std::string& build_id) const;

  std::vector<std::string> environment_;
  Wakeup stop_;  // never taken, so that every worker sees it
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::weak_ptr<DebugDownload>> waiting_;
  std::vector<std::thread> workers_;
};

}  // namespace livebytes
