#include "exporters/terminal/objects.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

struct ObjectSum {
  std::string title;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  std::uint64_t lost_bytes = 0;
  std::map<std::string, ObjectSum> parts;

  void add(const Stack& row) {
    bytes += row.live_bytes;
    count += row.live_count;
    if (reach_of(row) == Reach::kUnreachable) lost_bytes += row.live_bytes;
  }
  ObjectSum& part(const std::string& name) { return parts.try_emplace(name, ObjectSum{name}).first->second; }

  [[nodiscard]] std::vector<const ObjectSum*> largest_first() const {
    std::vector<const ObjectSum*> sorted;
    sorted.reserve(parts.size());
    for (const auto& [name, sum] : parts) sorted.push_back(&sum);
    std::ranges::stable_sort(sorted, std::greater(), &ObjectSum::bytes);
    return sorted;
  }
};

std::string holder_title(const Stack& row) {
  if (!row.frames->empty() && row.frames->back()->language == Language::kHolder) return row.frames->back()->function;
  return reach_of(row) == Reach::kUnreachable ? "[unreachable]" : "[holder unknown]";
}

std::string type_title(const Stack& row) { return row.frames->empty() ? "[unknown]" : row.frames->front()->function; }

// The title of its sum, and of its part of that.
std::pair<std::string, std::string> titles_of(const Stack& row, ObjectsBy by) {
  if (by == ObjectsBy::kHolder) return {holder_title(row), type_title(row)};
  if (by == ObjectsBy::kType) return {type_title(row), holder_title(row)};
  return {std::string(label_value(row.labels, kSizeLabel)), type_title(row) + " under " + holder_title(row)};
}

// A part of a sum has no share.
void add_sum(Page& page, const ObjectSum& sum, std::optional<double> share, const std::string& ending,
             const TerminalOptions& options) {
  constexpr std::size_t kFiguresWidth = 42, kWidestTitle = 100;
  const std::size_t room = options.width > kFiguresWidth + 20 ? options.width - kFiguresWidth : kWidestTitle;
  const std::string title = shorten(printable(sum.title), room);
  const Style style = share ? kBold : kPlain;
  page.add_line({{fmt::format("{:>10}", format_bytes(sum.bytes)), share ? kBold : kDim},
                 {fmt::format("{:>7}{:>10}{:>11}  {}", share ? percent(*share) : "", format_count(sum.count),
                              format_bytes(sum.bytes / std::max<std::uint64_t>(sum.count, 1)), share ? "" : "  "),
                  share ? kPlain : kDim},
                 {title, sum.lost_bytes == sum.bytes ? kRed : style},
                 {shorten(printable(ending), std::max<std::size_t>(room - display_width(title), 24))}});
}

}  // namespace

void add_objects(Page& page, const Snapshot& snapshot, const TerminalOptions& options) {
  constexpr std::array kHeadings{"HOLDER, AND WHAT IT HOLDS", "TYPE, AND WHAT HOLDS IT", "SIZE, AND WHAT HAS IT"};
  constexpr std::size_t kMostParts = 3, kMostBesideStacks = 5;
  ObjectSum all;
  for (const Stack& row : snapshot.stacks) {
    if (row.view != View::kObjects || !holds_memory(row)) continue;
    auto [title, part] = titles_of(row, options.objects_by);
    if (snapshot.has_several_owners()) title += " in " + snapshot.title(row.owner);
    for (ObjectSum* sum : {&all, &all.part(title), &all.part(title).part(part)}) sum->add(row);
  }
  if (all.count == 0) {
    if (snapshot.is_census_only()) page.add_line({{"objects: no blocks were found\n", kBold}});
    return;
  }
  page.add_line({{"objects: " + format_bytes(all.bytes), kBold},
                 {" in " + counted(all.count, "block")},
                 {all.lost_bytes == 0 ? "" : ", of which " + format_bytes(all.lost_bytes) + " is unreachable"},
                 {describe_census_age(snapshot), kDim}});
  page.add_line({});
  page.add_line({{fmt::format("{:>10}{:>7}{:>10}{:>11}  {}", "LIVE", "SHARE", "BLOCKS", "EACH",
                              kHeadings.at(static_cast<std::size_t>(options.objects_by))),
                  kDim}});
  const std::vector<const ObjectSum*> sums = all.largest_first();
  const std::size_t shown =
      std::min({sums.size(), options.top, snapshot.is_census_only() ? SIZE_MAX : kMostBesideStacks});
  const auto share_of = [&](const ObjectSum& sum) {
    return static_cast<double>(sum.bytes) / static_cast<double>(std::max<std::uint64_t>(all.bytes, 1));
  };
  std::uint64_t rest = all.bytes;
  for (const ObjectSum* sum : std::span(sums).first(shown)) {
    rest -= sum->bytes;
    std::vector<const ObjectSum*> parts = sum->largest_first();
    if (sum->bytes < all.bytes / 100 || parts.size() == 1) {
      add_sum(page, *sum, share_of(*sum), ": " + parts.front()->title + (parts.size() == 1 ? "" : ", ..."), options);
      continue;
    }
    add_sum(page, *sum, share_of(*sum), "", options);
    const std::uint64_t least = std::min(sum->bytes / 20, parts.front()->bytes);
    std::erase_if(parts, [&](const ObjectSum* part) { return part->bytes < least; });
    for (const ObjectSum* part : std::span(parts).first(std::min(parts.size(), kMostParts)))
      add_sum(page, *part, std::nullopt, "", options);
  }
  if (shown < sums.size())
    page.add_line({{fmt::format("{:>10}  in {} more", format_bytes(rest), format_count(sums.size() - shown)), kDim}});
  page.add_line({});
}

void add_shared_files(Page& page, const Snapshot& snapshot, const TerminalOptions& options) {
  std::vector<const Stack*> rows;
  std::uint64_t bytes = 0;
  for (const Stack& row : snapshot.stacks) {
    if (row.view != View::kShared) continue;
    rows.push_back(&row);
    bytes += row.live_bytes;
  }
  if (rows.empty()) return;
  page.add_line({{fmt::format("shared: {}", format_bytes(bytes)), kBold}, {" in tmpfs files, memfds and segments\n"}});
  const std::size_t shown = std::min(rows.size(), options.top);
  for (const Stack* row : std::span(rows).first(shown)) {
    const std::string_view users = label_value(row->labels, kOpenByLabel);
    page.add_line(
        {{fmt::format("{:>10}", format_figure(row->live_bytes, row->estimated)), kBold},
         {"  " + printable(label_value(row->labels, kFileLabel))},
         {row->live_count > 1 ? fmt::format(" ({})", counted(row->live_count, "file")) : ""},
         {users.empty() ? "  open in no target, and perhaps another cgroup's" : "  open in " + printable(users),
          kDim}});
    bytes -= row->live_bytes;
  }
  if (shown < rows.size())
    page.add_line({{fmt::format("{:>10}  in {} more", format_bytes(bytes), rows.size() - shown), kDim}});
  page.add_line({});
}

void add_threads(Page& page, const Snapshot& snapshot, const TerminalOptions& options) {
  constexpr std::size_t kMostIds = 6;
  std::map<std::pair<Owner, std::vector<std::uint64_t>>, std::vector<const Stack*>> by_place;
  for (const Stack& row : snapshot.stacks) {
    if (row.view != View::kThreads) continue;
    std::vector<std::uint64_t> addresses;
    for (const FrameRef& frame : *row.frames) addresses.push_back(frame->address);
    by_place[{row.owner, addresses}].push_back(&row);
  }
  std::vector<std::vector<const Stack*>> groups;
  groups.reserve(by_place.size());
  for (auto& [place, rows] : by_place) groups.push_back(std::move(rows));
  // A thread that stands alone is more often the one that matters than a pool that waits.
  std::ranges::stable_sort(groups, {}, [](const auto& rows) { return rows.size(); });
  for (const auto& rows : std::span(groups).first(std::min(groups.size(), options.top))) {
    std::vector<std::string> ids;
    for (const Stack* row : std::span(rows).first(std::min(rows.size(), kMostIds)))
      ids.push_back(printable(label_value(row->labels, kThreadLabel)));
    page.add_line({{fmt::format("thread{} {}", rows.size() == 1 ? "" : "s", fmt::join(ids, ", ")), kBold},
                   {rows.size() > kMostIds ? fmt::format(" and {} more", rows.size() - kMostIds) : ""}});
    page.add_frames(*rows.front()->frames, rows.front()->complete);
  }
  if (groups.size() > options.top)
    page.add_line({{"... and threads at " + counted(groups.size() - options.top, "more place"), kDim}});
  if (!groups.empty()) page.add_line({});
}

std::string describe_census_age(const Snapshot& snapshot) {
  std::optional<Duration> oldest;
  for (const Process& process : snapshot.processes) {
    if (!process.exit || snapshot.processes.size() == 1) oldest = std::max(oldest, snapshot.census_age(process));
  }
  if (!oldest) return "";
  return fmt::format(", as of {}{} ago", snapshot.processes.size() > 1 ? "up to " : "", format_duration(*oldest));
}

std::string describe_managed_heap(const ManagedHeap& heap) {
  const RuntimeInfo& runtime = info_of(heap.runtime);
  const ManagedLevels& levels = heap.levels;
  std::string text =
      fmt::format("{}'s heap{}: ", runtime.title, heap.version.empty() ? "" : " (" + printable(heap.version) + ")");
  const char* meaning = heap.runtime == Runtime::kV8 ? " in its old generation"
                        : heap.counts_garbage        ? " in use, with garbage"
                                                     : " left by its last collection";
  text += !heap.counts_garbage && levels.collections == 0 ? "not collected yet"
                                                          : format_bytes(levels.retained_bytes) + meaning;
  if (heap.limit_bytes != 0) text += ", of at most " + format_bytes(heap.limit_bytes);
  if (heap.is_shared_memory) text += ", in shared memory";
  if (levels.side_bytes != 0) text += fmt::format("; {} of {}", format_bytes(levels.side_bytes), runtime.side_words);
  return text;
}

std::string describe_allocator(const AllocatorAccount& allocator) {
  const std::string pools = allocator.pool_bytes == 0 ? ""
                                                      : fmt::format("; Python's pools have {} in use, and {} free",
                                                                    format_bytes(allocator.pool_bytes),
                                                                    format_bytes(allocator.pool_free_bytes));
  return fmt::format("{} has {} in use, and {} free in memory, of which {} lies between blocks{}",
                     printable(allocator.name), format_bytes(allocator.in_use_bytes),
                     format_bytes(allocator.free_bytes), format_bytes(allocator.fragmented_bytes), pools);
}

}  // namespace livebytes
