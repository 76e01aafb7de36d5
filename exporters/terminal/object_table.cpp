#include "exporters/terminal/object_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

// The title of its sum, and of its part of that.
std::pair<std::string, std::string> titles_of(const Stack& row, ObjectsBy by) {
  if (by == ObjectsBy::kHolder) return {holder_title(row), type_title(row)};
  if (by == ObjectsBy::kType) return {type_title(row), holder_title(row)};
  return {printable(label_value(row.labels, kSizeLabel)), type_title(row) + " under " + holder_title(row)};
}

}  // namespace

std::string holder_title(const Stack& row) {
  if (ends_in_holder(*row.frames)) return printable(row.frames->back()->function);
  return reach_of(row) == Reach::kUnreachable ? "[unreachable]" : "[holder unknown]";
}

std::string type_title(const Stack& row) {
  return row.frames->empty() ? "[unknown]" : printable(row.frames->front()->function);
}

std::string describe_census_age(const Snapshot& snapshot, const std::set<Owner>& owners) {
  std::optional<Duration> oldest;
  for (const Owner& owner : owners) {
    const Process* process = snapshot.process_of(owner);
    if (process && (!process->exit || owners.size() == 1)) oldest = std::max(oldest, snapshot.census_age(*process));
  }
  return oldest ? fmt::format(", as of {}{} ago", owners.size() > 1 ? "up to " : "", format_duration(*oldest)) : "";
}

void ObjectTable::Sum::add(const Stack& row) {
  bytes += row.live_bytes;
  count += row.live_count;
  if (reach_of(row) == Reach::kUnreachable) lost_bytes += row.live_bytes;
}

std::vector<const ObjectTable::Sum*> ObjectTable::Sum::largest_first() const {
  std::vector<const Sum*> sorted;
  sorted.reserve(parts.size());
  for (const auto& [name, sum] : parts) sorted.push_back(&sum);
  std::ranges::stable_sort(sorted, std::greater(), &Sum::bytes);
  return sorted;
}

ObjectTable::ObjectTable(const Snapshot& snapshot, std::span<const Stack* const> rows, const TerminalOptions& options)
    : snapshot_(snapshot), options_(options) {
  for (const Stack* row : rows) {
    if (row->view != View::kObjects || !holds_memory(*row)) continue;
    owners_.insert(row->owner);
    auto [title, part] = titles_of(*row, options.objects_by.value_or(ObjectsBy::kHolder));
    if (snapshot.has_several_owners()) title += " in " + snapshot.title(row->owner);
    for (Sum* sum : {&all_, &all_.part(title), &all_.part(title).part(part)}) sum->add(*row);
  }
}

void ObjectTable::add_sum(Page& page, const Sum& sum, bool is_part, const std::string& ending) const {
  constexpr std::size_t kFiguresWidth = 42, kWidestTitle = 100;
  const std::size_t room = options_.width > kFiguresWidth + 20 ? options_.width - kFiguresWidth : kWidestTitle;
  const std::string title = shorten(sum.title, room);
  const Style style = is_part ? kPlain : kBold;
  TextLine line{
      {fmt::format("{:>10}", format_bytes(sum.bytes)), is_part ? kDim : kBold},
      {fmt::format("{:>7}{:>10}{:>11}  {}", is_part ? "" : percent_of(sum.bytes, all_.bytes), format_count(sum.count),
                   format_bytes(sum.bytes / std::max<std::uint64_t>(sum.count, 1)), is_part ? "  " : ""),
       is_part ? kDim : kPlain},
      {title, sum.lost_bytes == sum.bytes ? kRed : style},
      {shorten(ending, std::max<std::size_t>(room - display_width(title), 24))}};
  options_.plain ? page.add_line(std::move(line)) : page.add_row(std::move(line));
}

void ObjectTable::add_with_parts(Page& page, const Sum& sum) const {
  constexpr std::size_t kMostParts = 3;
  std::vector<const Sum*> parts = sum.largest_first();
  if (sum.bytes < all_.bytes / 100 || parts.size() == 1)
    return add_sum(page, sum, false, ": " + parts.front()->title + (parts.size() == 1 ? "" : ", ..."));
  add_sum(page, sum, false);
  const std::uint64_t least = std::min(sum.bytes / 20, parts.front()->bytes);
  std::erase_if(parts, [&](const Sum* part) { return part->bytes < least; });
  for (const Sum* part : std::span(parts).first(std::min(parts.size(), kMostParts))) add_sum(page, *part, true);
}

void ObjectTable::add_to(Page& page, std::size_t most, double least_share, const std::string& ending) const {
  constexpr std::array kHeadings{"HOLDER, AND WHAT IT HOLDS", "TYPE, AND WHAT HOLDS IT", "SIZE, AND WHAT HAS IT"};
  if (all_.count == 0) {
    if (!snapshot_.is_census_only() && options_.plain) return;
    page.add_line({{"objects: no blocks were found", kBold}});
    return page.add_line({});
  }
  page.add_sentence({{"objects: " + format_bytes(all_.bytes), kBold},
                     {" in " + counted(all_.count, "block") + ending},
                     {all_.lost_bytes == 0 ? "" : ", of which " + format_bytes(all_.lost_bytes) + " is unreachable"},
                     {describe_census_age(snapshot_, owners_), kDim}});
  if (options_.plain) page.add_line({});
  page.add_line({{fmt::format("{:>10}{:>7}{:>10}{:>11}  {}", "LIVE", "SHARE", "BLOCKS", "EACH",
                              kHeadings.at(static_cast<std::size_t>(options_.objects_by.value_or(ObjectsBy::kHolder)))),
                  kDim}});
  std::uint64_t rest = all_.bytes;
  std::size_t shown = 0;
  for (const Sum* sum : all_.largest_first()) {
    if (shown == most || static_cast<double>(sum->bytes) < least_share * static_cast<double>(all_.bytes)) break;
    add_with_parts(page, *sum);
    rest -= sum->bytes;
    ++shown;
  }
  if (shown < all_.parts.size()) {
    page.add_line(
        {{fmt::format("{:>10}  in {} more", format_bytes(rest), format_count(all_.parts.size() - shown)), kDim}});
  }
  page.add_line({});
}

}  // namespace livebytes
