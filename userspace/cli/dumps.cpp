#include "cli/dumps.h"

#include <dirent.h>
#include <fmt/core.h>

#include <array>
#include <ctime>

#include "base/log.h"
#include "base/output_file.h"
#include "exporters/files/formats.h"
#include "recording/recorder.h"

namespace livebytes {
namespace {

constexpr std::string_view kDumpPrefix = "livebytes-dump-";
constexpr double kNearLimit = 0.9;
// Usage must fall this far before nearing the limit counts anew.
constexpr double kClearOfLimit = 0.8;

std::string time_stamp() {
  const auto now = std::chrono::system_clock::now();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm utc{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
  return fmt::format("{}.{:03}Z", text.data(), now.time_since_epoch() / std::chrono::milliseconds(1) % 1000);
}

// A process that was merely told to stop has no stack in its finding.
bool is_crash(const Finding& finding) {
  return finding.kind == FindingKind::kOomKill ||
         (finding.kind == FindingKind::kFatalSignal && finding.stacks.contains("at"));
}

}  // namespace

FlagGroup Dumps::flags() {
  return {
      "Dumps",
      {{"--dump-dir", "DIR", "Write a recording and a profile here at a crash, an OOM kill, or 90% of a memory limit",
        [this](const std::string& folder) { return (folder_ = folder).empty() ? Error("it is empty") : Status(); }},
       {"--max-dumps", "N", "How many to keep (default 10)", count_into(set(most_), 1, 100'000)}}};
}

Status Dumps::check() const {
  return folder_.empty() ? Status() : check_writable(fmt::format("{}/{}test", folder_, kDumpPrefix));
}

void Dumps::consider(const Snapshot& snapshot, View view) {
  if (folder_.empty()) return;
  const auto dump = [&](const Process& process, const std::string& reason) {
    if (const Status written = write(snapshot, view, process, reason); !written) log_line(written.error().text());
    remove_oldest();
  };
  std::set<ProcessId> dead;
  for (const Finding& finding : snapshot.findings) {
    if (!is_crash(finding)) continue;
    if (!dead_.contains(std::get<ProcessId>(finding.owner)))
      dump(snapshot.process(std::get<ProcessId>(finding.owner)), std::string(name_of(finding.kind)));
    dead.insert(std::get<ProcessId>(finding.owner));
  }
  dead_ = std::move(dead);

  std::set<std::uint64_t> near;
  for (const Process& process : snapshot.processes) {
    if (process.exit || !process.memory_limit_bytes || !process.memory_usage_bytes) continue;
    const std::uint64_t limit = *process.memory_limit_bytes;
    const bool was_near = near_limits_.contains(limit);
    if (static_cast<double>(*process.memory_usage_bytes) <
        (was_near ? kClearOfLimit : kNearLimit) * static_cast<double>(limit))
      continue;
    if (near.insert(limit).second && !was_near) dump(process, "near_limit");
  }
  near_limits_ = std::move(near);
}

Status Dumps::write(const Snapshot& snapshot, View view, const Process& process, const std::string& reason) const {
  const std::string stem = fmt::format("{}/{}{}-{}-{}", folder_, kDumpPrefix, time_stamp(), process.pid, reason);
  LB_TRY(LB_TRY(Recorder::create(stem + ".db", {}))->add(snapshot));
  LB_TRY(write_output(stem + ".pb.gz", snapshot, {.view = view}));
  log_line("wrote " + stem + ".db and .pb.gz");
  return {};
}

void Dumps::remove_oldest() const {
  std::set<std::string> stems;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder_.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(kDumpPrefix) && name.ends_with(".db")) stems.emplace(name.substr(0, name.size() - 3));
  }
  for (; stems.size() > most_; stems.erase(stems.begin())) {
    for (const char* extension : {".db", ".pb.gz"})
      unlinkat(dirfd(listing.get()), (*stems.begin() + extension).c_str(), 0);
  }
}

}  // namespace livebytes
