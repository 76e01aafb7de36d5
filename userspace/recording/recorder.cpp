#include "recording/recorder.h"

#include <fmt/core.h>

#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include "base/output_file.h"
#include "base/text.h"
#include "model/language.h"
#include "recording/conversions.h"
#include "recording/thinning.h"
#include "recording/values.h"

namespace livebytes {
namespace recording {
namespace {

// An age is measured a little before or after its snapshot's time, which must not count as a change.
using AgeStep = std::chrono::duration<std::int64_t, std::deci>;

struct WrittenTable {
  Statement insert;
  std::unordered_map<Id, std::uint64_t> digests, next_digests;  // of a table of changes
  std::unordered_map<std::uint64_t, Id> ids;                    // of any other, by digest
  Id last_id = 0, last_committed_id = 0;
};

class SqliteRecorder : public Recorder {
 public:
  SqliteRecorder(Database database, std::uint64_t max_bytes) : database_(std::move(database)), max_bytes_(max_bytes) {}

  Status create_tables() {
    // Without spilling, the file changes only for the moment of a commit.
    std::string sql = fmt::format(
        "PRAGMA auto_vacuum = FULL; PRAGMA synchronous = NORMAL; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY;"
        "BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};",
        kApplicationId, kMajorVersion);
    std::map<const char*, std::string> inserts;
    for_each_table([&](auto& row) {
      const bool changes = row.kKeyed == Keyed::kBySnapshotAndId;
      std::string columns = changes ? "snapshot INTEGER, id INTEGER, gone INTEGER" : "id INTEGER PRIMARY KEY";
      std::string values = changes ? "?,?,?" : "?";
      row.columns([&](const char* name, const auto& field, auto... /*since*/) {
        columns += fmt::format(", {} {}", name, sql_type(field));
        values += ",?";
      });
      sql += fmt::format("CREATE TABLE {} ({}{};", row.kTable, columns,
                         changes ? ", PRIMARY KEY (snapshot, id)) WITHOUT ROWID" : ")");
      inserts[row.kTable] = fmt::format("INSERT OR REPLACE INTO {} VALUES ({})", row.kTable, values);
    });
    LB_TRY(database_.execute(sql + "COMMIT"));
    for (const auto& [name, insert] : inserts) tables_[name].insert = LB_TRY(database_.prepare(insert));
    return {};
  }

  Status add(const Snapshot& snapshot) override {
    ++snapshot_;
    const auto peaks = peaks_;
    Status written = write(snapshot);
    if (!written) {
      // It fails where SQLite has already rolled back.
      static_cast<void>(database_.execute("ROLLBACK"));
      peaks_ = peaks;
      next_paths_.clear();
    }
    for (auto& [name, table] : tables_) {
      if (written) {
        table.digests.swap(table.next_digests);
        table.last_committed_id = table.last_id;
      } else {
        std::erase_if(table.ids, [last = table.last_committed_id](const auto& entry) { return entry.second > last; });
      }
      table.next_digests.clear();
    }
    paths_ = std::exchange(next_paths_, {});
    frames_.clear();
    return written ? keep_under_cap() : written;
  }

  [[nodiscard]] bool over_cap() const override { return over_cap_; }

 private:
  Status write(const Snapshot& snapshot) {
    status_ = {};
    LB_TRY(database_.execute("BEGIN IMMEDIATE"));
    SnapshotRow row{snapshot.elapsed,           snapshot.started.time_since_epoch(), snapshot.tracer_cpu_time,
                    snapshot.sample_bytes,      snapshot.tracer_memory_bytes,        snapshot.lost,
                    snapshot.too_short_to_judge};
    insert(tables_[SnapshotRow::kTable], {snapshot_}, row);
    put_views(snapshot);
    put_owners(snapshot);
    for (const Stack& stack : snapshot.stacks) put(static_cast<Id>(stack.id), stack_row(stack, snapshot.elapsed));
    for (const Window& window : snapshot.windows) {
      put(static_cast<Id>(window.process), WindowRow{window.start, window.end});
      for (const Stack& stack : window.stacks)
        put(static_cast<Id>(stack.id), WindowStackRow{stack_row(stack, window.end)});
    }
    put_findings(snapshot);
    for (auto& [name, table] : tables_) {
      for (const auto& [id, digest] : table.digests) {
        if (table.next_digests.contains(id)) continue;
        bind_keys(table, {snapshot_, id, 1});
        step(table);
      }
    }
    LB_TRY(status_);
    return database_.execute("COMMIT");
  }

  void put_views(const Snapshot& snapshot) {
    std::map<View, std::uint64_t> totals;
    for (const Stack& stack : snapshot.stacks) {
      if (snapshot.holds_now(stack)) totals[stack.view] += stack.live_bytes;
    }
    for (const View view : snapshot.views) {
      const std::uint64_t total = totals[view];
      append(row_of(view, total));
      if (total > peaks_[view].first) peaks_[view] = {total, snapshot_};
    }
  }

  void put_owners(const Snapshot& snapshot) {
    for (const Warning& warning : snapshot.warnings) append(WarningRow{std::nullopt, warning});
    for (const Process& process : snapshot.processes) {
      put(static_cast<Id>(process.id),
          ProcessRow{process, process.mode == Mode::kWindows, process.exit.has_value(), process.exit.value_or(Exit{}),
                     joined_names(process.views), columns_of(process.lows),
                     process.allocator.value_or(AllocatorAccount()),
                     std::string(process.managed ? info_of(process.managed->runtime).name : ""),
                     process.managed.value_or(ManagedHeap())});
      for (const Warning& warning : process.warnings) append(WarningRow{process.id, warning});
      for (const Peak& peak : process.peaks)
        append(PeakRow{process.id, std::string(name_of(peak.view)), peak.time, peak.bytes});
    }
    for (const Cgroup& cgroup : snapshot.cgroups)
      put(static_cast<Id>(cgroup.id), CgroupRow{cgroup, joined_names(cgroup.views), columns_of(cgroup.lows)});
  }

  void put_findings(const Snapshot& snapshot) {
    for (const Finding& finding : snapshot.findings) {
      const Id id = append(FindingRow{finding, std::string(name_of(finding.kind)), columns_of(finding.owner),
                                      std::string(finding.view ? name_of(*finding.view) : ""),
                                      std::string(finding.basis ? name_of(*finding.basis) : "")});
      for (const auto& [role, at] : finding.stacks)
        append(FindingStackRow{id, role, path_of(at.frames), at.tid, at.time});
      for (const RuntimeCall& call : finding.recent_calls) append(FindingCallRow{id, call});
    }
  }

  StackRow stack_row(const Stack& stack, Duration now) {
    const auto known = paths_.find(stack.frames);
    const Id path = next_paths_[stack.frames] = known != paths_.end() ? known->second : path_of(*stack.frames);
    StackRow row{stack, columns_of(stack.owner), columns_of(stack.labels), std::string(name_of(stack.view)), path};
    if (stack.evidence) row.evidence = *stack.evidence;
    if (stack.age) row.oldest = std::chrono::floor<AgeStep>(now - *stack.age);
    return row;
  }

  Id path_of(const Frames& frames) {
    std::string ids;
    for (std::size_t index = 0; index < std::min(frames.size(), kMostFrames); ++index) {
      const Frame& frame = *frames[index];
      Id& id = frames_[&frame];
      if (id == 0) {
        id = intern(FrameRow{frame, std::string(language_of(frame).name),
                             frame.module ? std::optional(intern(ModuleRow{*frame.module})) : std::nullopt});
      }
      ids += (ids.empty() ? "" : ",") + std::to_string(id);
    }
    return intern(PathRow{"[" + ids + "]"});
  }

  template <typename Row>
  Id intern(Row row) {
    WrittenTable& table = tables_[Row::kTable];
    Id& id = table.ids[digest_of(row)];
    if (id == 0) insert(table, {id = ++table.last_id}, row);
    return id;
  }

  template <typename Row>
  void put(Id id, Row row) {
    WrittenTable& table = tables_[Row::kTable];
    const std::uint64_t digest = table.next_digests[id] = digest_of(row);
    const auto before = table.digests.find(id);
    if (before == table.digests.end() || before->second != digest) insert(table, {snapshot_, id, 0}, row);
  }

  // For lists, whose ids are positions.
  template <typename Row>
  Id append(Row row) {
    const auto id = static_cast<Id>(tables_[Row::kTable].next_digests.size());
    put(id, std::move(row));
    return id;
  }

  static int bind_keys(WrittenTable& table, std::initializer_list<Id> keys) {
    int index = 0;
    for (const Id key : keys) bind_value(table.insert.get(), ++index, key);
    return index;
  }

  void insert(WrittenTable& table, std::initializer_list<Id> keys, auto& row) {
    int index = bind_keys(table, keys);
    row.columns([&](const char* /*name*/, const auto& field, auto... /*since*/) {
      as_stored(field, [&](auto value) { bind_value(table.insert.get(), ++index, value); });
    });
    step(table);
  }

  // A failure may have ended the transaction, so nothing is written after one.
  void step(WrittenTable& table) {
    if (status_ && sqlite3_step(table.insert.get()) != SQLITE_DONE) status_ = database_.last_error();
    sqlite3_reset(table.insert.get());
    sqlite3_clear_bindings(table.insert.get());
  }

  Status keep_under_cap() {
    over_cap_ = false;
    if (LB_TRY(bytes_in_use(database_)) <= max_bytes_) return {};
    Status thinned = thin_in_one_step();
    if (!thinned) static_cast<void>(database_.execute("ROLLBACK"));
    return thinned;
  }

  Status thin_in_one_step() {
    std::set<Id> spared;
    for (const auto& [view, peak] : peaks_) spared.insert(peak.second);
    LB_TRY(database_.execute("BEGIN IMMEDIATE"));
    // Well below the cap, so that it is not needed again at the next snapshot.
    LB_TRY(thin(database_, max_bytes_ / 4 * 3, spared));
    for (const char* name : {ModuleRow::kTable, FrameRow::kTable, PathRow::kTable}) {
      const auto texts = LB_TRY(database_.texts(fmt::format("SELECT id FROM {}", name)));
      const std::unordered_set<std::string_view> left(texts.begin(), texts.end());
      std::erase_if(tables_[name].ids, [&](const auto& entry) { return !left.contains(std::to_string(entry.second)); });
    }
    over_cap_ = LB_TRY(bytes_in_use(database_)) > max_bytes_;
    return database_.execute("COMMIT");
  }

  Database database_;
  std::uint64_t max_bytes_;
  std::map<std::string_view, WrittenTable> tables_;
  Id snapshot_ = 0;
  Status status_;
  std::unordered_map<std::shared_ptr<const Frames>, Id> paths_, next_paths_;
  std::unordered_map<const Frame*, Id> frames_;  // of the snapshot being written
  std::map<View, std::pair<std::uint64_t, Id>> peaks_;
  bool over_cap_ = false;
};

}  // namespace
}  // namespace recording

bool is_recording_path(const std::string& path) { return lowercase(path).ends_with(".db"); }

Status check_recording_path(const std::string& path, const RecorderOptions& options) {
  LB_TRY(check_writable(path));
  std::error_code ignored;
  if (options.replace || !std::filesystem::exists(path, ignored)) return {};
  return Error(printable(path) + " already exists").with_hint("--force replaces it");
}

Result<std::unique_ptr<Recorder>> Recorder::create(const std::string& path, const RecorderOptions& options) {
  LB_TRY(check_recording_path(path, options));
  // SQLite keeps the file's mode and owner, and gives them to its journal.
  LB_TRY(write_private_file(path, ""));
  // It refuses a link anywhere in the path, but only the file itself must not be one.
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored);
  auto database = recording::Database::open(std::filesystem::canonical(whole.parent_path(), ignored) / whole.filename(),
                                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW);
  const std::string context = "cannot write " + printable(path);
  if (!database) return database.error().with_context(context);
  auto recorder = std::make_unique<recording::SqliteRecorder>(database.take(), options.max_bytes);
  if (const Status created = recorder->create_tables(); !created) return created.error().with_context(context);
  return std::unique_ptr<Recorder>(std::move(recorder));
}

}  // namespace livebytes
