#include "symbols/debuginfod.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/subprocess.h"

namespace livebytes {
namespace {

constexpr int kDownloadsAtOnce = 3;

}  // namespace

Result<std::string> find_debuginfod_client() {
  if (auto path = find_on_path("debuginfod-find")) return std::move(*path);
  return Error("debuginfod-find is not on the PATH")
      .with_hint("install the package debuginfod, or elfutils-debuginfod-client");
}

Debuginfod::Debuginfod(const std::vector<std::string>& urls)
    : environment_{fmt::format("DEBUGINFOD_URLS={}", fmt::join(urls, " ")), "LC_ALL=C"} {
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("DEBUGINFOD_URLS=") && !text.starts_with("LC_ALL=")) environment_.emplace_back(text);
  }
  const SignalsBlocked blocked;
  for (int count = 0; count < kDownloadsAtOnce; ++count) workers_.emplace_back(&Debuginfod::work, this);
}

Debuginfod::~Debuginfod() {
  {
    const std::lock_guard lock(mutex_);
    stop_.notify();
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

std::shared_ptr<DebugDownload> Debuginfod::ask(const std::string& build_id) {
  if (!is_build_id(build_id)) return nullptr;
  auto download = std::make_shared<DebugDownload>(build_id);
  const std::lock_guard lock(mutex_);
  std::erase_if(waiting_, [](const auto& entry) { return entry.expired(); });
  waiting_.push_back(download);
  changed_.notify_one();
  return download;
}

std::shared_ptr<DebugDownload> Debuginfod::next_download() {
  const auto is_urgent = [](const std::weak_ptr<DebugDownload>& entry) {
    const auto download = entry.lock();
    return download && download->is_urgent_;
  };
  std::unique_lock lock(mutex_);
  while (!is_readable(stop_.fd())) {
    if (waiting_.empty()) {
      changed_.wait(lock);
      continue;
    }
    auto chosen = std::ranges::find_if(waiting_, is_urgent);
    if (chosen == waiting_.end()) chosen = waiting_.begin();
    auto download = chosen->lock();
    waiting_.erase(chosen);
    if (download) return download;
  }
  return nullptr;
}

void Debuginfod::work() {
  while (const auto download = next_download()) {
    auto files = fetch_files(download->build_id_);
    if (!is_readable(stop_.fd())) download->promise_.set_value(std::move(files));
  }
}

Result<DebugDownload::Files> Debuginfod::fetch_files(const std::string& build_id) const {
  DebugDownload::Files files{LB_TRY(fetch(build_id))};
  const std::string shared_id = files.debug ? shared_debug_id(*files.debug) : "";
  if (is_build_id(shared_id)) files.shared_debug = LB_TRY(fetch(shared_id));
  return files;
}

Result<std::optional<ElfFile>> Debuginfod::fetch(const std::string& build_id) const {
  const Subprocess client{{LB_TRY(find_debuginfod_client()), "debuginfo", build_id}, environment_, stop_.fd()};
  // A file's path, or why it has none.
  const std::string answer = LB_TRY(run_subprocess(client)).last_line;
  if (answer.ends_with("No such file or directory")) return std::optional<ElfFile>();
  if (!answer.ends_with(build_id + "/debuginfo")) {
    return Error("debuginfod-find failed (" + answer + ")")
        .with_hint("check the URL given to --debuginfod, and that DEBUGINFOD_CACHE_PATH or ~/.cache can be written");
  }
  auto file = ElfFile::open(LB_TRY(open_regular_file(answer)));
  if (file && file->build_id() == build_id) return std::optional(file.take());
  return Error("debuginfod gave a file that is not of this build")
      .with_hint("delete " + answer + ", and mend the server");
}

}  // namespace livebytes
