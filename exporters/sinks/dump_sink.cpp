#include "exporters/sinks/dump_sink.h"

#include <dirent.h>
#include <fmt/core.h>

#include "analysis/finding_order.h"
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

}  // namespace

Status check_dump_folder(const std::string& folder) {
  return check_writable(fmt::format("{}/{}test", folder, kDumpPrefix));
}

void DumpSink::take(const SnapshotRef& snapshot) {
  dump_crashes(*snapshot);
  dump_near_limits(*snapshot);
}

void DumpSink::dump_crashes(const Snapshot& snapshot) {
  std::set<Owner> crashed;
  for (const Finding& finding : snapshot.findings) {
    if (!is_sudden_death(finding)) continue;
    if (!crashed_.contains(finding.owner)) dump(snapshot, *snapshot.process_of(finding.owner), name_of(finding.kind));
    crashed.insert(finding.owner);
  }
  crashed_ = std::move(crashed);
}

void DumpSink::dump_near_limits(const Snapshot& snapshot) {
  std::set<std::optional<CgroupId>> near;
  for (const Process& process : snapshot.processes) {
    if (process.exit || !process.memory_limit_bytes || !process.memory_usage_bytes) continue;
    const bool was_near = cgroups_near_limit_.contains(process.limiting_cgroup);
    const double threshold = (was_near ? kClearOfLimit : kNearLimit) * static_cast<double>(*process.memory_limit_bytes);
    if (static_cast<double>(*process.memory_usage_bytes) < threshold) continue;
    if (near.insert(process.limiting_cgroup).second && !was_near) dump(snapshot, process, "near_limit");
  }
  cgroups_near_limit_ = std::move(near);
}

void DumpSink::dump(const Snapshot& snapshot, const Process& process, std::string_view reason) const {
  const std::string stem = fmt::format("{}/{}{}-{}-{}", options_.folder, kDumpPrefix,
                                       time_for_file_name(std::chrono::system_clock::now()), process.pid, reason);
  const Status written = write(snapshot, process, stem);
  log_line(written ? "wrote " + stem + ".db and .pb.gz" : written.error().text());
  remove_oldest();
}

Status DumpSink::write(Snapshot snapshot, const Process& process, const std::string& stem) const {
  // The dump is about its last moment.
  std::ranges::find(snapshot.processes, process.id, &Process::id)->is_past = false;
  LB_TRY(LB_TRY(Recorder::create(stem + ".db", {}))->add(snapshot));
  return write_output(stem + ".pb.gz", snapshot, {.view = options_.view});
}

void DumpSink::remove_oldest() const {
  std::set<std::string> stems;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(options_.folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(kDumpPrefix) && name.ends_with(".db")) stems.emplace(name.substr(0, name.size() - 3));
  }
  for (; stems.size() > options_.most; stems.erase(stems.begin())) {
    for (const char* extension : {".db", ".pb.gz"})
      unlinkat(dirfd(listing.get()), (*stems.begin() + extension).c_str(), 0);
  }
}

}  // namespace livebytes
