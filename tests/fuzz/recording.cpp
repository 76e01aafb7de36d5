// A damaged recording, read and then written in every format. The input is a list of changes to a sound one, as
// random bytes would seldom get past SQLite.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "analysis/difference.h"
#include "analysis/filter.h"
#include "analysis/grouping.h"
#include "analysis/merge.h"
#include "binaries/recorded_names.h"
#include "exporters/csv/csv.h"
#include "exporters/flame/folded.h"
#include "exporters/flame/speedscope.h"
#include "exporters/flame/svg.h"
#include "exporters/html/html.h"
#include "exporters/json/difference.h"
#include "exporters/json/json.h"
#include "exporters/perfetto/perfetto.h"
#include "exporters/pprof/pprof.h"
#include "exporters/prometheus/metrics.h"
#include "exporters/terminal/changes.h"
#include "exporters/terminal/groups.h"
#include "exporters/terminal/summary.h"
#include "recording/database.h"
#include "recording/reader.h"
#include "tests/fuzz/scratch_folder.h"
#include "tests/fuzz/sound_recordings.h"
#include "verdicts/verdicts.h"

namespace livebytes::fuzz {
namespace {

using livebytes::recording::Database;

constexpr int kMostChanges = 12;

std::string sql_value(ByteReader& reader) {
  switch (reader.read<std::uint8_t>() % 6) {
    case 0:
      return "NULL";
    case 1:
      return std::to_string(reader.read<std::int8_t>());
    case 2:
      return std::to_string(reader.read<std::int64_t>());
    case 3:
      return fmt::format("{}e{}", int{reader.read<std::int8_t>()}, 3 * reader.read<std::int8_t>());
    case 4:
      return reader.read<std::uint8_t>() % 2 ? "9223372036854775807" : "-9223372036854775807 - 1";
    default:
      return fmt::format("CAST(x'{:02x}' AS TEXT)", fmt::join(reader.take(reader.read<std::uint8_t>() % 64), ""));
  }
}

void change_rows(const std::string& path, ByteReader& reader, int count) {
  Database database = Database::open(path, SQLITE_OPEN_READWRITE).take();
  require(static_cast<bool>(database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")), "the copy opens");
  const auto tables = database.texts("SELECT name FROM sqlite_master WHERE type = 'table'").take();
  for (; count > 0 && !reader.done(); --count) {
    const std::string& table = tables[reader.read<std::uint8_t>() % tables.size()];
    const auto columns = database.texts("SELECT name FROM pragma_table_info('" + table + "')").take();
    if (columns.empty()) continue;
    const std::string& column = columns[reader.read<std::uint8_t>() % columns.size()];
    const auto rows = reader.read<std::uint8_t>();
    const std::array<std::string, 4> reshapings{
        fmt::format("ALTER TABLE {} RENAME COLUMN {} TO unknown", table, column),
        fmt::format("ALTER TABLE {} RENAME TO unknown", table), fmt::format("DROP TABLE {}", table),
        fmt::format("DELETE FROM {} WHERE id % 2 = 1", table)};
    if (const std::size_t which = UINT8_MAX - rows; which < reshapings.size()) {
      (void)database.execute(reshapings.at(which));
      continue;
    }
    const std::string where = fmt::format("id % {} = {}", rows / 16 + 1, rows % 16 % (rows / 16 + 1));
    // A change that breaks a key is refused, and is then no change.
    (void)database.execute(
        fmt::format("UPDATE OR REPLACE {} SET {} = {} WHERE {}", table, column, sql_value(reader), where));
  }
}

void change_bytes(const std::string& path, ByteReader& reader, int count) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const std::uintmax_t size = std::filesystem::file_size(path);
  for (; count > 0 && !reader.done(); --count) {
    file.seekp(static_cast<std::streamoff>(reader.read<std::uint32_t>() % size));
    file.put(reader.read<char>());
  }
}

void show(const Snapshot& snapshot, const Snapshot& before, std::optional<ObjectsBy> objects_by) {
  const TerminalOptions options{.width = 80, .objects_by = objects_by};
  std::string text;
  const Difference difference = compare_snapshots(before, snapshot);
  for (const TerminalOptions& form : {options, TerminalOptions{.plain = true}})
    text += render_report(snapshot, &before, form) + render_difference(difference, form);
  text += render_odd_ranks(find_odd_ranks(snapshot), options);
  for (const GroupBy by : {GroupBy::kFunction, GroupBy::kLine, GroupBy::kModule, GroupBy::kProcess, GroupBy::kRank}) {
    text += render_groups(snapshot, group_stacks(snapshot, by), options);
  }
  require(text.find('\x1b') == std::string::npos, "a recording cannot steer a terminal");
  for (const auto write :
       {write_json, write_folded, write_pprof, write_csv, write_svg, write_speedscope, write_perfetto, write_html}) {
    write(snapshot, {}, [](std::string_view) {});
  }
  for (const auto write : {write_json_changes, write_folded_changes, write_csv_changes, write_html_changes})
    write(difference, {}, [](std::string_view) {});
  to_prometheus(snapshot);
}

void damage_and_show(const SoundRecording& sound, ByteReader reader) {
  const ScratchFolder folder;
  const std::string path = folder.path() + "/copy.db";
  std::filesystem::copy_file(sound.path, path);
  const auto choice = reader.read<std::uint8_t>();
  const Moment moment{static_cast<Moment::Kind>(choice % 3), std::chrono::seconds(1)};
  change_rows(path, reader, reader.read<std::uint8_t>() % kMostChanges);
  change_bytes(path, reader, reader.read<std::uint8_t>() % kMostChanges);
  Filter filter;
  if (choice & 0x40) filter.pids = {sound.end->processes.front().pid};
  if (choice & 0x80) filter.views = {View::kHeap};
  auto snapshot = read_recording(path, moment, {.pids = filter.pids});
  if (!snapshot) return;
  name_recorded_frames(*snapshot, {});
  apply_filter(filter, *snapshot);
  draw_verdicts(*snapshot->history, *snapshot);
  const std::size_t by = choice >> 2 & 3;
  show(merge_snapshots({*snapshot, *sound.end}), *sound.end,
       by == 0 ? std::nullopt : std::optional(static_cast<ObjectsBy>(by - 1)));
}

}  // namespace

// Every recording gets the changes, so a kept input keeps its meaning when one is added.
void recording(Bytes input) {
  for (const SoundRecording& sound : sound_recordings()) damage_and_show(sound, ByteReader(input));
}

}  // namespace livebytes::fuzz
