#include "exporters/terminal/live_screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/terminal/objects.h"

namespace livebytes {
namespace {

constexpr Style kInverse = "7";
constexpr std::size_t kFindingsOnScreen = 3;
constexpr std::ptrdiff_t kPageRows = 10;

struct Order {
  const char* name;
  double (*key)(const Stack& stack, std::int64_t change);
};

constexpr std::array kOrders{
    Order{"live", [](const Stack& stack, std::int64_t) { return static_cast<double>(stack.live_bytes); }},
    Order{"change", [](const Stack&, std::int64_t change) { return static_cast<double>(change); }},
    Order{"blocks", [](const Stack& stack, std::int64_t) { return static_cast<double>(stack.live_count); }},
    Order{"age", [](const Stack& stack, std::int64_t) { return to_seconds(stack.age.value_or(Duration())); }},
    Order{"allocated", [](const Stack& stack, std::int64_t) { return static_cast<double>(stack.allocated_bytes); }},
};

// An arrow or a paging key is an escape sequence.
std::string_view take_key(std::string_view& keys) {
  const bool is_sequence = keys.starts_with("\x1b[") || keys.starts_with("\x1bO");
  const std::size_t end = is_sequence ? std::min(keys.find_first_not_of("0123456789;", 2), keys.size() - 1) + 1 : 1;
  const std::string_view key = keys.substr(0, end);
  keys.remove_prefix(end);
  return key;
}

}  // namespace

void LiveScreen::show(std::shared_ptr<const Snapshot> snapshot) {
  previous_ = std::exchange(now_, std::move(snapshot));
  // After a late attach the other views begin empty.
  for (const View view : {View::kObjects, View::kInferred}) {
    if (!previous_ && std::ranges::count(now_->stacks, view, &Stack::view) != 0)
      view_ = std::ranges::find(now_->views, view) - now_->views.begin();
  }
  arrange();
}

void LiveScreen::arrange() {
  std::unordered_map<StackId, std::uint64_t> before;
  if (previous_) {
    for (const Stack& stack : previous_->stacks) before[stack.id] = stack.live_bytes;
  }
  rows_.clear();
  for (const Stack& stack : now_->stacks) {
    if (stack.view != now_->views.at(view_) || !holds_memory(stack)) continue;
    rows_.push_back({&stack, previous_ ? static_cast<std::int64_t>(stack.live_bytes - before[stack.id]) : 0});
  }
  std::stable_sort(rows_.begin(), rows_.end(), [key = kOrders.at(order_).key](const Row& a, const Row& b) {
    return key(*a.stack, a.change) > key(*b.stack, b.change);
  });
}

std::size_t LiveScreen::selected_index() const {
  const auto row =
      std::find_if(rows_.begin(), rows_.end(), [&](const Row& other) { return other.stack->id == selected_; });
  return row == rows_.end() ? 0 : row - rows_.begin();
}

void LiveScreen::move(std::ptrdiff_t rows) {
  if (rows_.empty()) return;
  selected_ =
      rows_[std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(selected_index()) + rows, 0, std::ssize(rows_) - 1)]
          .stack->id;
}

bool LiveScreen::press(std::string_view keys) {
  while (!keys.empty()) {
    const std::string_view key = take_key(keys);
    const bool escaped = key.size() > 2;
    if (key == "q") return false;
    if (key == "k" || (escaped && key.ends_with('A'))) move(-1);
    if (key == "j" || (escaped && key.ends_with('B'))) move(1);
    if (key == "\x1b[5~" || key == "\x1b[6~") move(key == "\x1b[5~" ? -kPageRows : kPageRows);
    if (key == "a") all_frames_ = !all_frames_;
    if (key == "\n" || key == "\r" || key == "\x1b") {
      open_ = !open_ && key != "\x1b";
      move(0);
    }
    if (key == "s" || key == "v") {
      if (key == "s") order_ = (order_ + 1) % kOrders.size();
      if (key == "v") view_ = (view_ + 1) % now_->views.size();
      selected_.reset();
      open_ = false;
      arrange();
    }
  }
  return true;
}

void LiveScreen::add_heading(Page& page) const {
  std::uint64_t total = 0;
  bool estimated = false;
  for (const Row& row : rows_) {
    total += row.stack->live_bytes;
    estimated |= row.stack->estimated;
  }
  std::vector<Span> views;
  for (const View view : now_->views)
    views.push_back({fmt::format(" {} ", name_of(view)), view == now_->views[view_] ? kInverse : kDim});
  views.push_back({fmt::format("  {} live, by {}", format_figure(total, estimated), kOrders.at(order_).name), kBold});
  if (now_->views[view_]->from_census) views.push_back({describe_census_age(*now_), kDim});
  page.add_line(views);

  std::size_t warnings = now_->warnings.size();
  for (const Process& process : now_->processes) warnings += process.warnings.size();
  std::vector<Span> status = status_line(*now_);
  if (warnings != 0) status.push_back({" | " + counted(warnings, "warning") + ", shown on quitting", kYellow});
  page.add_line(status);
  page.add_line({{"up/down select   enter open   a all frames   s sort   v view   q quit", kDim}});
  for (const Finding& finding : std::span(now_->findings).first(std::min(now_->findings.size(), kFindingsOnScreen))) {
    const std::string subject = now_->cgroup_of(finding.owner) ? now_->title(finding.owner) + ": " : "";
    page.add_line({{std::string(name_of(finding.kind)) + ": ", kRed}, {subject + printable(finding.message)}});
  }
  page.add_line({{fmt::format("{:>10}{:>12}{:>10}{:>8}{:>11}  {}", "LIVE", "CHANGE", "BLOCKS", "AGE", "ALLOCATED",
                              now_->has_several_owners() ? "    PID  SITE" : "SITE"),
                  kDim}});
}

std::vector<Span> LiveScreen::describe(const Row& row, bool selected, FrameNames& names) const {
  const Stack& stack = *row.stack;
  const std::string mark = stack.estimated ? "~" : "";
  const std::string change = row.change == 0 ? "0" : (row.change > 0 ? "+" : "-") + format_bytes(std::abs(row.change));
  const Process* process = now_->process_of(stack.owner);
  const std::string headline = names.managed_headline(*stack.frames);
  return {
      {fmt::format(
           "{:>10}{:>12}{:>10}{:>8}{:>11}  {}{}", mark + format_bytes(stack.live_bytes), change,
           mark + format_count(stack.live_count), stack.age ? format_duration(*stack.age) : "-",
           stack.view->from_census ? "-" : mark + format_bytes(stack.allocated_bytes),
           now_->has_several_owners() ? fmt::format("{:>7}  ", process ? std::to_string(process->pid) : "cgroup") : "",
           with_labels(headline.empty() ? names.site(*stack.frames) : headline, stack.labels)),
       selected ? kInverse : kPlain}};
}

void LiveScreen::add_rows(Page& page, std::size_t count) const {
  FrameNames names;
  const std::size_t selected = selected_index();
  const std::size_t first = open_ ? selected : selected / count * count;
  for (std::size_t index = first; index < std::min(rows_.size(), first + (open_ ? 1 : count)); ++index) {
    page.add_line(describe(rows_[index], index == selected, names));
    if (!open_) continue;
    const Stack& stack = *rows_[index].stack;
    if (stack.evidence) page.add_line({{"    " + describe_evidence(*stack.evidence), kDim}});
    page.add_frames(*stack.frames, stack.complete);
  }
}

std::string LiveScreen::render(const TerminalOptions& options, std::size_t height) const {
  TerminalOptions shown = options;
  shown.all_frames ^= all_frames_;
  Page page(shown);
  add_heading(page);
  const std::size_t heading = 4 + std::min(now_->findings.size(), kFindingsOnScreen);
  add_rows(page, height > heading ? height - heading : 1);

  const std::string whole = page.take();
  std::string_view rest = whole;
  std::string text;
  for (std::size_t line = 0; line < height && !rest.empty(); ++line) text.append(take_field(rest, '\n')).append("\n");
  return text;
}

}  // namespace livebytes
