#include "recording/thinning.h"

#include <fmt/core.h>

namespace livebytes::recording {
namespace {

std::vector<const char*> tables_of_changes() {
  std::vector<const char*> tables;
  for_each_table([&](auto& row) {
    if (row.kKeyed == Keyed::kBySnapshotAndId) tables.push_back(row.kTable);
  });
  return tables;
}

// Its changes move to the next snapshot, unless that one has newer ones.
Status drop_snapshot(Database& database, Id dropped, Id next) {
  for (const char* table : tables_of_changes()) {
    LB_TRY(database.execute(fmt::format(
        "UPDATE OR IGNORE {0} SET snapshot = {2} WHERE snapshot = {1}; DELETE FROM {0} WHERE snapshot = {1}", table,
        dropped, next)));
  }
  return database.execute(fmt::format("DELETE FROM snapshots WHERE id = {}", dropped));
}

Status drop_unused_rows(Database& database) {
  for (const char* table : tables_of_changes()) {
    LB_TRY(database.execute(
        fmt::format("DELETE FROM {0} WHERE gone AND id NOT IN (SELECT id FROM {0} WHERE NOT gone)", table)));
  }
  return database.execute(
      "DELETE FROM paths WHERE id NOT IN (SELECT path FROM stacks WHERE NOT gone UNION "
      "SELECT path FROM window_stacks WHERE NOT gone UNION SELECT path FROM finding_stacks WHERE NOT gone);"
      "DELETE FROM frames WHERE id NOT IN (SELECT value FROM paths, json_each(paths.frames));"
      "DELETE FROM modules WHERE id NOT IN (SELECT module FROM frames WHERE module IS NOT NULL)");
}

// The snapshots of the older three quarters whose loss leaves the smallest gaps, never two in a row. Ids count the
// snapshots taken, so the old part stays evenly spread however often it is thinned.
std::set<std::size_t> choose_dropped(const std::vector<Id>& ids, const std::set<Id>& spared) {
  std::vector<std::pair<Id, std::size_t>> gaps;
  const std::size_t end = ids.size() - std::max<std::size_t>(1, ids.size() / 4);
  for (std::size_t index = 0; index < end; ++index) {
    if (!spared.contains(ids[index]))
      gaps.emplace_back(index == 0 ? INT64_MAX : ids[index + 1] - ids[index - 1], index);
  }
  std::sort(gaps.begin(), gaps.end());
  std::set<std::size_t> dropped;
  for (const auto& [gap, index] : gaps) {
    if (dropped.size() > gaps.size() / 4 || (index == 0 && !dropped.empty())) break;
    if (!dropped.contains(index - 1) && !dropped.contains(index + 1)) dropped.insert(index);
  }
  return dropped;
}

}  // namespace

Result<std::uint64_t> bytes_in_use(Database& database) {
  const std::int64_t pages = LB_TRY(database.number("PRAGMA page_count"));
  const std::int64_t unused = LB_TRY(database.number("PRAGMA freelist_count"));
  return static_cast<std::uint64_t>((pages - unused) * LB_TRY(database.number("PRAGMA page_size")));
}

Status thin(Database& database, std::uint64_t goal, const std::set<Id>& spared) {
  while (LB_TRY(bytes_in_use(database)) > goal) {
    std::vector<Id> ids;
    const auto texts = LB_TRY(database.texts("SELECT id FROM snapshots ORDER BY id"));
    ids.reserve(texts.size());
    for (const std::string& text : texts) ids.push_back(std::stoll(text));
    if (ids.empty()) break;
    const std::set<std::size_t> dropped = choose_dropped(ids, spared);
    if (dropped.empty()) break;
    for (const std::size_t index : dropped) LB_TRY(drop_snapshot(database, ids[index], ids[index + 1]));
    LB_TRY(drop_unused_rows(database));
  }
  return {};
}

}  // namespace livebytes::recording
