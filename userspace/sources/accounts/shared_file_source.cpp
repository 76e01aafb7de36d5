#include "sources/accounts/shared_file_source.h"

#include <fmt/core.h>

#include "process/procfs.h"
#include "process/shared_files.h"

namespace livebytes {
namespace {

// A machine's /run has hundreds of small files, and a cgroup's figure is this far off.
constexpr std::uint64_t kLeastUnopenedBytes = 64 << 10;
constexpr std::uint64_t kLeastUnexplainedBytes = 1 << 20;

struct FoundFile {
  SharedFile file;
  ProcessId owner;  // the first to have it open, or else to see it
  std::vector<const Process*> users;
};

using FoundFiles = std::map<SharedFileId, FoundFile>;

std::string list_users(std::span<const Process* const> users) {
  constexpr std::size_t kMostNamed = 4;
  std::string text;
  for (const Process* user : users.first(std::min(users.size(), kMostNamed)))
    text += (text.empty() ? "" : ", ") + title_of(*user);
  return users.size() > kMostNamed ? fmt::format("{} and {} more", text, users.size() - kMostNamed) : text;
}

// A file's size does not tell whose it is. So those that no target has open are listed only where the cgroup has that
// much which nothing else explains.
void add_unopened(SnapshotBuilder& builder, SharedFileReader& reader, FoundFiles& found) {
  std::map<std::optional<CgroupId>, std::uint64_t> opened;
  for (const auto& [id, entry] : found) opened[entry.users.front()->cgroup] += entry.file.bytes;
  for (const auto& [id, process] : builder.processes()) {
    const std::uint64_t charged = process.cgroup ? builder.cgroup(*process.cgroup).parts[ChargePart::kShared] : 0;
    const auto tid =
        charged > opened[process.cgroup] + kLeastUnexplainedBytes ? find_live_thread(process.pid) : std::nullopt;
    if (!tid) continue;
    for (auto& [file_id, file] : reader.seen_by(*tid)) {
      if (file.bytes >= kLeastUnopenedBytes && file.bytes / 2 <= charged)
        found.try_emplace(file_id, FoundFile{std::move(file), id});
    }
  }
}

}  // namespace

void SharedFileSource::collect(SnapshotBuilder& builder) {
  SharedFileReader reader;
  FoundFiles found;
  for (const auto& [id, process] : builder.processes()) {
    const auto tid = find_live_thread(process.pid);
    for (auto& [file_id, file] : tid ? reader.used_by(*tid) : SharedFiles()) {
      FoundFile& entry = found.try_emplace(file_id, FoundFile{file, id}).first->second;
      if (entry.file.is_at_least && (!file.is_at_least || file.bytes > entry.file.bytes)) entry.file = std::move(file);
      entry.users.push_back(&process);
    }
  }
  add_unopened(builder, reader, found);
  if (reader.has_left_files_out()) builder.warn({"its tmpfs mounts have too many files to list them all", "use du"});

  // Files of one name and the same users, such as memfds, are one row.
  std::map<ProcessId, std::map<Labels, Stack>> rows;
  for (const auto& [id, entry] : found) {
    if (entry.file.bytes == 0) continue;
    Labels labels{{kFileLabel, entry.file.name}};
    if (!entry.users.empty()) labels[kOpenByLabel] = list_users(entry.users);
    Stack& row = rows[entry.owner][labels];
    row.allocated_bytes = row.live_bytes += entry.file.bytes;
    row.allocated_count = ++row.live_count;
    row.estimated |= entry.file.is_at_least;
  }
  const auto frames =
      std::make_shared<Frames>(Frames{std::make_shared<Frame>(Frame{Language::kType, "[shared memory]"})});
  std::uint64_t last_id = 0;
  for (const auto& [id, process] : builder.processes()) {
    Table table{View::kShared, id};
    for (auto& [labels, row] : rows[id]) {
      row.id = StackId{++last_id};
      row.frames = frames;
      row.labels = labels;
      table.rows.push_back(std::move(row));
    }
    builder.add(std::move(table));
  }
}

}  // namespace livebytes
