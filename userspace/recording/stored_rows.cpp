#include "recording/stored_rows.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "recording/recorder.h"

namespace livebytes::recording {
namespace {

namespace fs = std::filesystem;

// A writer that was killed in mid-commit leaves a journal to undo. That is done on a copy, as the recording is not
// ours to change. The copy's names are gone once it is open.
Result<Database> open_recovered_copy(const std::string& path) {
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "livebytes-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return Error::from_errno(errno, "create " + folder);
  const auto recover = [&]() -> Result<Database> {
    for (const char* suffix : {"", kJournalEnding}) {
      const std::string copy = folder + "/copy" + suffix;
      if (!fs::copy_file(path + suffix, copy, error)) return Error::from_errno(error.value(), "copy " + path + suffix);
      fs::permissions(copy, fs::perms::owner_read | fs::perms::owner_write, error);
    }
    Database database = LB_TRY(Database::open(folder + "/copy", SQLITE_OPEN_READWRITE));
    LB_TRY(database.number("PRAGMA application_id"));
    return database;
  };
  Result<Database> database = recover();
  fs::remove_all(folder, error);
  return database;
}

Result<Database> open_for_reading(const std::string& path) {
  std::error_code ignored;
  // An absolute path is never taken for a URI.
  const std::string whole = fs::canonical(path, ignored);
  Database database = LB_TRY(Database::open(whole, SQLITE_OPEN_READONLY));
  if (!database.number("PRAGMA application_id") && database.last_code() == SQLITE_READONLY_ROLLBACK) {
    database = LB_TRY(open_recovered_copy(whole));
  }
  // A writable schema writes nothing here: it makes SQLite accept a file that was cut short. The transaction keeps
  // the tables in step while a trace is still writing.
  LB_TRY(database.execute("PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON; PRAGMA query_only = ON; BEGIN"));
  if (LB_TRY(database.number("PRAGMA application_id")) != kApplicationId) return Error("livebytes did not write it");
  return database;
}

}  // namespace

Result<StoredRows> StoredRows::open(const std::string& path) {
  LB_TRY(open_regular_file(path));
  if (std::error_code unknown; fs::file_size(path, unknown) > kMaxRecordingBytes && !unknown) {
    return Error(printable(path) + " is larger than the limit of " + format_bytes(kMaxRecordingBytes) +
                 " for a recording");
  }
  auto database = open_for_reading(path);
  if (!database) {
    return database.error()
        .with_context("cannot read " + printable(path) + " as a recording")
        .with_hint("make one with livebytes trace -o FILE.db");
  }
  const std::int64_t version = LB_TRY(database->number("PRAGMA user_version"));
  if (version > kMajorVersion) {
    return Error(fmt::format("{} is a version {} recording, and this livebytes reads up to version {}", printable(path),
                             version, kMajorVersion))
        .with_hint("use a newer livebytes");
  }
  StoredRows rows(database.take(), printable(path));
  if (const Status listed = rows.list_tables(); !listed) return listed.error().with_context(printable(path));
  rows.read_revision();
  return rows;
}

Status StoredRows::list_tables() {
  // Only stored tables: a view or a virtual table could compute without end.
  const auto names = LB_TRY(database_.texts(
      "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND sql LIKE 'CREATE TABLE%' AND "
      "name NOT LIKE 'sqlite%' AND name NOT IN (SELECT name FROM sqlite_master WHERE sql NOT LIKE 'CREATE TABLE%')"));
  std::set<std::string> known;
  for_each_table([&](auto& row) { known.insert(row.kTable); });
  for (const std::string& name : names) {
    if (!known.contains(name)) warn_of_unknown("table", name);
    tables_.insert(name);
  }
  return {};
}

void StoredRows::read_revision() {
  if (!tables_.contains(SnapshotRow::kTable)) return;
  // Revision 1 has no such column.
  const auto stored = database_.number("SELECT revision FROM snapshots LIMIT 1");
  if (stored) revision_ = static_cast<Revision>(std::clamp<std::int64_t>(*stored, 1, static_cast<int>(kRevision)));
}

Result<Statement> StoredRows::select(const std::string& table, Keyed keyed, const std::vector<Column>& columns) {
  if (!tables_.contains(table)) return Error("no such table");
  const auto stored = LB_TRY(database_.texts(fmt::format("SELECT name FROM pragma_table_info('{}')", table)));
  std::set<std::string> unused(stored.begin(), stored.end());
  const bool changes = keyed == Keyed::kBySnapshotAndId;
  if (!unused.erase("id") || (changes && !(unused.erase("snapshot") && unused.erase("gone")))) return Error("no key");
  std::string list = changes ? "snapshot, id, gone" : "id, id, 0";
  for (const auto& [name, since] : columns) {
    const bool present = unused.erase(name) != 0;
    if (!present && since <= revision_) warn_of_damage(table);
    // A column that holds something must not be passed over because the revision was lost.
    if (present && since > revision_) warn_of_damage(SnapshotRow::kTable);
    list.append(", ").append(present ? name : "NULL");
  }
  for (const std::string& column : unused) warn_of_unknown("column", fmt::format("{}.{}", table, column));
  return database_.prepare(fmt::format("SELECT {0} FROM {1} WHERE {2} BETWEEN ? AND ? ORDER BY {2}", list, table,
                                       changes ? "snapshot" : "id"));
}

void StoredRows::scan_table(const std::string& table, Keyed keyed, const std::vector<Column>& columns, Id last,
                            const RowUser& use) {
  constexpr int kMostRetries = 1000;
  constexpr Id kLargestKey = Id{1} << 40;
  const auto selected = select(table, keyed, columns);
  if (!selected) return warn_of_damage(table);
  sqlite3_stmt* statement = selected->get();
  last = keyed == Keyed::kById ? kLargestKey : std::min(last, kLargestKey);
  // After a bad page, it goes on from ever further keys until it is past the page.
  Id from = 0;
  Id leap = 1;
  for (int retries = 0; retries < kMostRetries && from <= last; ++retries) {
    sqlite3_reset(statement);
    bind_value(statement, 1, from);
    bind_value(statement, 2, last);
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      const RowKey key{sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1),
                       sqlite3_column_int(statement, 2) != 0};
      if (key.snapshot < from || key.snapshot > last) break;
      use(key, statement);
      from = key.snapshot;
      leap = 1;
    }
    if (code == SQLITE_DONE) return;
    warn_of_damage(table);
    from += leap;
    leap += leap / 4 + 1;
  }
}

void StoredRows::warn_of_damage(const std::string& table) {
  warn({fmt::format("{}: part of the table '{}' is damaged or missing, and was left out", path_, table),
        "figures may be low or out of date; use another copy of the recording if there is one"});
}

void StoredRows::warn_of_unknown(const std::string& what, const std::string& name) {
  constexpr std::size_t kWidestName = 80;
  warn({fmt::format("{}: passed over the unknown {} '{}'", path_, what, shorten(printable(name), kWidestName)),
        "a newer livebytes may read it"});
}

void StoredRows::warn(Warning warning) {
  constexpr std::size_t kMostWarnings = 32;
  add_once(warnings_, std::move(warning), kMostWarnings);
}

}  // namespace livebytes::recording
