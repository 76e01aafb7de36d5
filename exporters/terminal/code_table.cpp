#include "exporters/terminal/code_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "exporters/terminal/object_table.h"
#include "exporters/terminal/process_table.h"

namespace livebytes {
namespace {

// A line in a helper that many call says little by itself.
void add_callers(Page& page, const CodeLine& line, std::size_t indent) {
  constexpr std::size_t kMostCallers = 3;
  if (line.callers.size() == 1) return;
  for (const LineCaller& caller : std::span(line.callers).first(std::min(line.callers.size(), kMostCallers))) {
    if (caller.text.empty() || caller.live_bytes < line.live.bytes / 20) continue;
    const std::string bytes = fmt::format("{:>10}", format_figure(caller.live_bytes, line.estimated));
    page.add_row({{padded(bytes, indent) + "    ", kDim}, {caller.text, kDim}});
  }
}

}  // namespace

TextLine describe_line(const CodeLine& line) {
  constexpr std::size_t kWidestTitle = 72;
  TextLine text{{"  " + shorten(line.title, kWidestTitle), line.verdict_rate ? kRed : kBold}};
  std::ranges::move(describe_labels(*line.leading), std::back_inserter(text));
  const Evidence* evidence = line.leading->evidence.get();
  // What holds most of a line need not be what grows, which its finding names.
  if (evidence && !evidence->holder.empty() && !line.verdict_rate) {
    text.push_back({"  mostly " + describe_blocks(evidence->type, evidence->holder), kDim});
  } else if (line.callers.size() == 1 && !line.callers.front().text.empty()) {
    text.push_back({"  " + line.callers.front().text, kDim});
  }
  return text;
}

CodeTable::CodeTable(const Snapshot& snapshot, View view, std::span<const Stack* const> rows,
                     const RecentChange& recent, bool by_count)
    : snapshot_(snapshot), view_(view), by_count_(by_count) {
  std::vector<ChangedStack> stacks;
  for (const Stack* row : rows) {
    if (row->view != view) continue;
    if (holds_memory(*row)) owners_.insert(row->owner);
    all_.bytes += row->live_bytes;
    all_.count += row->live_count;
    estimated_ |= row->estimated && holds_memory(*row);
    const Process* process = snapshot.process_of(row->owner);
    began_late_ |= process && !process->seen_from_start && !view->from_census && view != View::kGo;
    if (is_unattributed(*row)) {
      unattributed_bytes_ += row->live_bytes;
      continue;
    }
    if (!row->complete) incomplete_bytes_ += row->live_bytes;
    stacks.push_back({row, view->from_census ? 0 : recent.of(*row)});
  }
  // A worker that replaces another is no gain.
  if (!view->from_census && (rows.empty() || !snapshot.is_past(rows.front()->owner))) {
    for (const Stack& row : snapshot.stacks) {
      const std::int64_t lost = row.view == view && snapshot.is_past(row.owner) ? recent.lost_with(row) : 0;
      if (lost != 0) stacks.push_back({&row, lost, true});
    }
  }
  // A first census brings the whole heap at once, so only the steady growth between censuses means anything.
  if (recent.span() != Duration()) change_heading_ = view->from_census ? "GROWTH" : change_heading(recent);
  FrameNames names;
  lines_ = sum_by_line(snapshot, stacks, names);
  std::erase_if(lines_, [](const CodeLine& line) { return line.live.bytes == 0 && line.live.count == 0; });
  if (by_count) std::ranges::stable_sort(lines_, std::greater(), [](const CodeLine& line) { return line.live.count; });
}

TextLine CodeTable::headline(const std::string& ending) const {
  const bool is_empty = all_.bytes == 0 && all_.count == 0;
  TextLine line{
      {fmt::format("{}: {} live", name_of(view_), is_empty ? "nothing" : format_figure(all_.bytes, estimated_)), kBold},
      {is_empty ? "" : fmt::format(" in {}{}", estimated_ ? "~" : "", counted(all_.count, unit_of(view_)))},
      {(owners_.size() == 1 && snapshot_.has_several_owners() ? " of " + snapshot_.title(*owners_.begin()) : "") +
       ending}};
  if (const Process* process = owners_.size() == 1 ? snapshot_.process_of(*owners_.begin()) : nullptr) {
    const auto peak = std::ranges::find(process->peaks, view_, &Peak::view);
    // A filter leaves rows out, but not out of the peak.
    if (peak != process->peaks.end() && peak->bytes / 2 > all_.bytes && snapshot_.selection.empty())
      line.push_back(
          {fmt::format(", after a peak of {} at {}", format_bytes(peak->bytes), format_duration(peak->time))});
  }
  if (view_->from_census) line.push_back({describe_census_age(snapshot_, owners_), kDim});
  if (!view_->caveat.empty() && !is_empty) line.push_back({fmt::format(", {}", view_->caveat), kDim});
  if (began_late_) line.push_back({"; earlier allocations not seen", kYellow});
  if (incomplete_bytes_ > all_.bytes / 100)
    line.push_back({fmt::format(" ({} on incomplete stacks)", percent_of(incomplete_bytes_, all_.bytes)), kYellow});
  return line;
}

std::string CodeTable::owners_of(const CodeLine& line) const {
  constexpr std::size_t kWidest = 26;
  const Process* process = snapshot_.process_of(line.leading->owner);
  if (process == nullptr) return shorten(snapshot_.title(line.leading->owner), kWidest);
  return shorten(line.owners.size() > 1 ? fmt::format("{} x {}", line.owners.size(), printable(process->comm))
                                        : title_of(*process),
                 kWidest);
}

bool CodeTable::is_tiny(const CodeLine& line, double least_share) const {
  const auto weight = by_count_ ? &Amount::count : &Amount::bytes;
  return !line.verdict_rate && static_cast<double>(line.live.*weight) < least_share * static_cast<double>(all_.*weight);
}

TextLine CodeTable::figures_of(const CodeLine& line, std::size_t owner_width) const {
  TextLine row{aligned({format_figure(line.live.bytes, line.estimated), kBold}, 10),
               aligned({percent_of(line.live.bytes, all_.bytes)}, 7)};
  if (!change_heading_.empty())
    row.push_back(aligned(
        view_->from_census ? rate_figure(line.bytes_per_second) : change_figure(line.change, line.estimated), 13));
  row.push_back(aligned({count_figure(line.live.count, line.estimated)}, 10));
  if (owner_width != 0) row.push_back({"  " + padded(owners_of(line), owner_width)});
  return row;
}

void CodeTable::add_to(Page& page, std::size_t most, double least_share, const std::string& ending) const {
  constexpr std::string_view kOwnerHeading = "PROCESS";
  std::size_t shown = 0, owner_width = 0;
  for (; shown < std::min(most, lines_.size()) && (shown == 0 || !is_tiny(lines_[shown], least_share)); ++shown) {
    if (owners_.size() > 1)
      owner_width = std::max({owner_width, kOwnerHeading.size(), display_width(owners_of(lines_[shown]))});
  }
  page.add_sentence(headline(ending));
  if (shown != 0) {
    page.add_row({{fmt::format("{:>10}{:>7}{:>{}}{:>10}  {:<{}}LINE", "LIVE", "SHARE", change_heading_,
                               change_heading_.empty() ? 0 : 13, "BLOCKS", owner_width == 0 ? "" : kOwnerHeading,
                               owner_width == 0 ? 0 : owner_width + 2),
                   kDim}});
  }
  std::uint64_t rest = all_.bytes - unattributed_bytes_;
  for (const CodeLine& line : std::span(lines_).first(shown)) {
    const TextLine figures = figures_of(line, owner_width);
    TextLine row = figures;
    std::ranges::move(describe_line(line), std::back_inserter(row));
    page.add_row(std::move(row));
    if (line.live.bytes > all_.bytes / 3) add_callers(page, line, display_width(text_of(figures)));
    rest -= line.live.bytes;
  }
  const auto add_rest = [&](std::uint64_t bytes, bool estimated, const std::string& where) {
    page.add_row(
        {{fmt::format("{:>10}{:>7}  in {}", format_figure(bytes, estimated), percent_of(bytes, all_.bytes), where),
          kDim}});
  };
  if (shown < lines_.size()) add_rest(rest, estimated_, counted(lines_.size() - shown, "more line"));
  if (unattributed_bytes_ != 0) add_rest(unattributed_bytes_, false, "blocks like none that was seen being made");
  page.add_line({});
}

}  // namespace livebytes
