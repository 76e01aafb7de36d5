#include "exporters/screen/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "exporters/terminal/object_table.h"
#include "exporters/terminal/process_table.h"

namespace livebytes {
namespace {

using Entry = Listing::Entry;

struct Order {
  std::string_view name;
  double (*key)(const Entry& entry);
};

double live_bytes_of(const Entry& entry) { return static_cast<double>(entry.live.bytes); }

// Processes come ranked by growth.
constexpr std::array kProcessOrders{
    Order{"growth", [](const Entry&) { return 0.0; }},
    Order{"RSS", [](const Entry& entry) { return entry.standing ? live_bytes_of(entry) : 0; }}};
constexpr std::array kRowOrders{
    Order{"size", live_bytes_of},
    Order{"change", [](const Entry& entry) { return static_cast<double>(entry.change) + entry.bytes_per_second; }},
    Order{"blocks", [](const Entry& entry) { return static_cast<double>(entry.live.count); }},
    Order{"age", [](const Entry& entry) { return to_seconds(entry.stack->age.value_or(Duration())); }},
    Order{"allocated", [](const Entry& entry) { return static_cast<double>(entry.stack->allocated_bytes); }},
};
// A census knows neither ages nor what was freed.
constexpr std::size_t kOrdersOfCensus = 3;

class Search {
 public:
  explicit Search(const std::string& text) : text_(lowercase(text)) {}

  [[nodiscard]] bool finds(std::string_view text) const { return text_.empty() || contains(lowercase(text), text_); }
  bool finds(const Stack& stack) {
    const auto in_frame = [&](const FrameRef& frame) {
      const auto [entry, is_new] = frames_.try_emplace(frame.get());
      if (is_new)
        entry->second =
            finds(frame->function) || finds(source_place(*frame)) || (frame->module && finds(frame->module->name));
      return entry->second;
    };
    return text_.empty() || std::ranges::any_of(*stack.frames, in_frame) || finds(label_text(stack.labels)) ||
           (stack.evidence && finds(describe_evidence(*stack.evidence)));
  }

 private:
  std::string text_;
  std::unordered_map<const Frame*, bool> frames_;
};

bool is_at(const Place& place, const Stack& row) {
  return row.view == place.view && holds_memory(row) && (!place.holder || holder_title(row) == *place.holder) &&
         (!place.type || type_title(row) == *place.type);
}

void add_figures(Entry& entry, const Stack& row, const RecentChange& recent) {
  entry.live.bytes += row.live_bytes;
  entry.live.count += row.live_count;
  entry.change = row.view->from_census ? 0 : recent.of(row);
  entry.bytes_per_second += row.bytes_per_second;
  entry.estimated |= row.estimated;
}

}  // namespace

Listing::Listing(const Snapshot& snapshot, const Place& place, const std::string& search, std::size_t order)
    : snapshot_(snapshot), place_(place), recent_(snapshot) {
  const bool has_processes = place.shows == Shows::kProcesses;
  has_processes ? list_processes(search) : list_rows(search);
  const Order& chosen = has_processes
                            ? kProcessOrders.at(order % kProcessOrders.size())
                            : kRowOrders.at(order % (place.view->from_census ? kOrdersOfCensus : kRowOrders.size()));
  order_name_ = chosen.name;
  std::ranges::stable_sort(entries_, std::greater(), chosen.key);
}

void Listing::list_processes(const std::string& search) {
  const Search sought(search);
  for (const Standing& standing : rank_processes(snapshot_, recent_)) {
    const Process& process = *standing.process;
    if (sought.finds(full_title_of(process)))
      entries_.push_back(
          {.standing = standing, .owner = process.id, .live = {process.is_past ? 0 : process.rss_bytes}});
  }
  for (const Cgroup& cgroup : snapshot_.cgroups) {
    if ((cgroup.limit_bytes || !cgroup.views.empty()) && sought.finds(title_of(cgroup)))
      entries_.push_back({.owner = cgroup.id, .title = title_of(cgroup), .live = {cgroup.usage_bytes}});
  }
  if (snapshot_.processes.size() > 1 && search.empty()) entries_.push_back({.title = "all together"});
}

void Listing::list_rows(const std::string& search) {
  Search sought(search);
  std::map<std::string, Entry> sums;
  for (const Stack* row : rows_of(snapshot_, place_.owner)) {
    if (!is_at(place_, *row)) continue;
    owners_.insert(row->owner);
    if (place_.shows == Shows::kStacks) {
      if (sought.finds(*row)) add_figures(entries_.emplace_back(Entry{.stack = row}), *row, recent_);
    } else if (std::string title = place_.shows == Shows::kHolders ? holder_title(*row) : type_title(*row);
               sought.finds(title)) {
      add_figures(sums.try_emplace(title, Entry{.title = title}).first->second, *row, recent_);
    }
  }
  for (auto& [title, sum] : sums) entries_.push_back(std::move(sum));
}

Place Listing::opens(std::size_t index) const {
  const Entry& entry = entries_.at(index);
  if (place_.shows == Shows::kProcesses) return {.shows = Shows::kStacks, .owner = entry.owner};
  Place opened = place_;
  if (entry.stack) {
    opened.shows = Shows::kOneStack;
    opened.stack = entry.stack->id;
    return opened;
  }
  (place_.shows == Shows::kHolders ? opened.holder : opened.type) = entry.title;
  opened.shows = !opened.holder ? Shows::kHolders : !opened.type ? Shows::kTypes : Shows::kStacks;
  return opened;
}

std::optional<std::size_t> Listing::find(const Place& opened) const {
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    if (entries_[index].stack ? entries_[index].stack->id == opened.stack : opens(index) == opened) return index;
  }
  return std::nullopt;
}

TextLine Listing::caption() const {
  std::uint64_t bytes = 0;
  bool estimated = false;
  for (const Entry& entry : entries_) {
    bytes += place_.shows != Shows::kProcesses || entry.standing ? entry.live.bytes : 0;
    estimated |= entry.estimated;
  }
  const bool has_processes = place_.shows == Shows::kProcesses;
  TextLine line{
      {fmt::format("{} {}, by {}", format_figure(bytes, estimated), has_processes ? "of RSS" : "live", order_name_),
       kBold}};
  if (has_processes) return line;
  if (place_.view->from_census) line.push_back({describe_census_age(snapshot_, owners_), kDim});
  line.push_back({"; " + printable(place_.view->counts), kDim});
  return line;
}

TextLine Listing::heading() const {
  if (place_.shows == Shows::kProcesses) return process_heading(recent_);
  const bool from_census = place_.view->from_census;
  const char* what = place_.shows == Shows::kHolders ? "HOLDER"
                     : place_.shows == Shows::kTypes ? "TYPE"
                     : place_.view == View::kObjects ? "PATH"
                                                     : "STACK";
  return {{fmt::format("{:>10}{:>13}{:>10}{}  {}", "LIVE", from_census ? "GROWTH" : change_heading(recent_), "BLOCKS",
                       from_census ? "" : "     AGE", what),
           kDim}};
}

TextLine Listing::describe_stack(const Stack& stack, FrameNames& names) const {
  TextLine line;
  if (!place_.owner && snapshot_.has_several_owners()) {
    const Process* process = snapshot_.process_of(stack.owner);
    line.push_back({"  " + (process ? title_of(*process) : snapshot_.title(stack.owner)) + ":", kDim});
  }
  if (is_unattributed(stack)) {
    line.push_back({"  " + describe_evidence(*stack.evidence), kDim});
    return line;
  }
  const std::string headline = names.managed_headline(*stack.frames);
  const std::string title = headline.empty() ? names.line(*stack.frames) : headline;
  line.push_back({"  " + title});
  std::ranges::move(describe_labels(stack), std::back_inserter(line));
  if (const std::string callers = names.callers(*stack.frames); !callers.empty())
    line.push_back({"  " + callers, kDim});
  return line;
}

TextLine Listing::row(std::size_t index, FrameNames& names) const {
  const Entry& entry = entries_.at(index);
  if (entry.standing) return process_row(*entry.standing, recent_);
  if (place_.shows == Shows::kProcesses) {
    return {aligned({entry.owner ? format_bytes(entry.live.bytes) : ""}, 10),
            {std::string(recent_.span() == Duration() ? 0 : kChangeColumns, ' ') + "  " + entry.title}};
  }
  const bool from_census = place_.view->from_census;
  TextLine line{
      aligned({format_figure(entry.live.bytes, entry.estimated), kBold}, 10),
      aligned(from_census ? rate_figure(entry.bytes_per_second) : change_figure(entry.change, entry.estimated), 13),
      aligned({count_figure(entry.live.count, entry.estimated)}, 10)};
  if (entry.stack == nullptr) {
    line.push_back({"  " + entry.title});
    return line;
  }
  if (!from_census) line.push_back(aligned({entry.stack->age ? format_duration(*entry.stack->age) : "-"}, 8));
  std::ranges::move(describe_stack(*entry.stack, names), std::back_inserter(line));
  return line;
}

std::vector<Place> tabs_of(const Snapshot& snapshot, std::optional<Owner> owner) {
  ViewSet views;
  for (const Stack* row : rows_of(snapshot, owner)) {
    if (holds_memory(*row)) views.insert(row->view);
  }
  std::vector<Place> tabs;
  for (const View view : views) {
    tabs.push_back({view == View::kObjects ? Shows::kHolders : Shows::kStacks, owner, view});
    if (view == View::kObjects) tabs.push_back({Shows::kTypes, owner, view});
  }
  return tabs;
}

Place first_tab_of(const Snapshot& snapshot, std::optional<Owner> owner) {
  const View view = main_view(snapshot, rows_of(snapshot, owner));
  return {view == View::kObjects ? Shows::kHolders : Shows::kStacks, owner, view};
}

std::string_view tab_name(const Place& place) {
  return place.shows == Shows::kHolders ? "holders" : place.shows == Shows::kTypes ? "types" : name_of(place.view);
}

}  // namespace livebytes
