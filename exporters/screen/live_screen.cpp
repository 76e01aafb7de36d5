#include "exporters/screen/live_screen.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/finding_order.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/screen/texts.h"
#include "exporters/terminal/accounts.h"
#include "exporters/terminal/findings.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

constexpr std::size_t kFindingsInHead = 3;
// The head gives way before the table has fewer.
constexpr std::size_t kLeastBodyRows = 5;
constexpr std::size_t kLongestSearch = 200;

// A sentence's start says most.
TextLine first_part_of(const TextLine& sentence, std::size_t width) {
  constexpr std::string_view kMore = " ...";
  if (display_width(text_of(sentence)) <= width) return sentence;
  TextLine first = wrap_to(sentence, width - std::min(width, kMore.size())).front();
  first.push_back({std::string(kMore), kDim});
  return first;
}

void erase_last_character(std::string& text) {
  while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
  if (!text.empty()) text.pop_back();
}

}  // namespace

LiveScreen::LiveScreen(TerminalOptions options) : options_(std::move(options)) { options_.plain = false; }

void LiveScreen::show(std::shared_ptr<const Snapshot> snapshot) {
  listing_.reset();
  snapshot_ = std::move(snapshot);
  const auto gone = std::ranges::find_if(
      levels_, [&](const Level& level) { return level.place.owner && !snapshot_->has(*level.place.owner); });
  levels_.erase(gone, levels_.end());
  arrange();
}

void LiveScreen::resize(std::size_t columns, std::size_t rows) {
  rows_ = std::max<std::size_t>(rows, 1);
  if (std::exchange(options_.width, std::max<std::size_t>(columns, 1)) != columns && !listing_) arrange();
}

void LiveScreen::arrange() {
  Level& level = levels_.back();
  listing_.reset();
  tabs_.clear();
  if (auto text = text_at(level.place, *snapshot_, options_)) {
    text_ = std::move(*text);
    return;
  }
  listing_.emplace(*snapshot_, level.place, level.search, level.order);
  if (levels_.size() == 2) tabs_ = tabs_of(*snapshot_, level.place.owner);
  level.index = level.selected ? listing_->find(*level.selected).value_or(level.index) : 0;
  level.index = std::min(level.index, std::max<std::size_t>(listing_->size(), 1) - 1);
}

void LiveScreen::move(std::ptrdiff_t rows) {
  Level& level = levels_.back();
  std::size_t& position = listing_ ? level.index : level.first_shown;
  const std::size_t count = listing_ ? listing_->size() : text_.size();
  if (count == 0) return;
  position = std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(position) + rows, 0,
                                        static_cast<std::ptrdiff_t>(count) - 1);
  if (listing_) level.selected = listing_->opens(position);
}

void LiveScreen::open(const Place& place) {
  levels_.push_back({place});
  arrange();
}

void LiveScreen::open_selected() {
  if (!listing_ || listing_->size() == 0) return;
  move(0);
  const Place opened = listing_->opens(levels_.back().index);
  open(levels_.size() == 1 ? first_tab_of(*snapshot_, opened.owner) : opened);
}

void LiveScreen::go_back() {
  if (levels_.size() > 1) levels_.pop_back();
  arrange();
}

void LiveScreen::change_tab(std::ptrdiff_t step) {
  if (levels_.size() == 1) return open_selected();
  if (levels_[1].place.shows == Shows::kFindings || levels_[1].place.shows == Shows::kHelp) return;
  levels_.resize(2);
  const std::vector<Place> tabs = tabs_of(*snapshot_, levels_[1].place.owner);
  const auto current = std::ranges::find(tabs, levels_[1].place);
  if (!tabs.empty())
    levels_[1] = {current == tabs.end() ? tabs.front()
                                        : tabs[(current - tabs.begin() + std::ssize(tabs) + step) % std::ssize(tabs)]};
  arrange();
}

void LiveScreen::edit_search(const Key& key) {
  Level& level = levels_.back();
  if (const auto* letter = std::get_if<char32_t>(&key)) {
    if (level.search.size() < kLongestSearch) level.search += printable(to_utf8(*letter));
  } else if (key == Key(NamedKey::kBackspace)) {
    erase_last_character(level.search);
  } else {
    is_typing_ = false;
    if (key != Key(NamedKey::kEnter)) press_named(std::get<NamedKey>(key));
    return;
  }
  level.selected.reset();
  arrange();
}

void LiveScreen::press_named(NamedKey key) {
  constexpr std::ptrdiff_t kFar = INT32_MAX;
  const auto screenful = static_cast<std::ptrdiff_t>(body_rows_);
  Level& level = levels_.back();
  switch (key) {
    case NamedKey::kUp:
      return move(-1);
    case NamedKey::kDown:
      return move(1);
    case NamedKey::kPageUp:
      return move(-screenful);
    case NamedKey::kPageDown:
      return move(screenful);
    case NamedKey::kHome:
      return move(-kFar);
    case NamedKey::kEnd:
      return move(kFar);
    case NamedKey::kEnter:
      return listing_ ? open_selected() : go_back();
    case NamedKey::kRight:
      return open_selected();
    case NamedKey::kEscape:
      return std::exchange(level.search, "").empty() ? go_back() : arrange();
    case NamedKey::kLeft:
    case NamedKey::kBackspace:
      return go_back();
    case NamedKey::kTab:
      return change_tab(1);
    case NamedKey::kBackTab:
      return change_tab(-1);
  }
}

void LiveScreen::press_letter(char32_t letter) {
  Level& level = levels_.back();
  const auto toggle = [&](Shows shows) {
    const Shows was = level.place.shows;
    if (was == Shows::kFindings || was == Shows::kHelp) levels_.pop_back();
    was == shows ? arrange() : open({shows});
  };
  switch (letter) {
    case 'k':
      return move(-1);
    case 'j':
      return move(1);
    case 'v':
      return change_tab(1);
    case 'f':
      return toggle(Shows::kFindings);
    case 'h':
    case '?':
      return toggle(Shows::kHelp);
    case '/':
      is_typing_ = listing_.has_value();
      level.search.clear();
      return arrange();
    case 's':
      ++level.order;
      level.selected.reset();
      return arrange();
    case 'a':
      options_.all_frames = !options_.all_frames;
      return arrange();
    default:
      return;
  }
}

bool LiveScreen::press(const Key& key) {
  if (is_typing_) {
    edit_search(key);
  } else if (const auto* letter = std::get_if<char32_t>(&key)) {
    if (*letter == 'q') return false;
    press_letter(*letter);
  } else {
    press_named(std::get<NamedKey>(key));
  }
  return true;
}

TextLine LiveScreen::trail() const {
  std::string text = "processes";
  for (std::size_t depth = 1; depth < levels_.size(); ++depth) {
    const Place& place = levels_[depth].place;
    const Place& above = levels_[depth - 1].place;
    text += " > ";
    if (place.shows == Shows::kFindings || place.shows == Shows::kHelp) {
      text += place.shows == Shows::kHelp ? "help" : "findings";
    } else if (depth == 1) {
      const bool is_past = place.owner && snapshot_->is_past(*place.owner);
      text += fmt::format("{}{} > {}", place.owner ? snapshot_->title(*place.owner) : "all together",
                          is_past ? " as it ended" : "", tab_name(place));
    } else {
      text += place.holder != above.holder ? place.holder.value_or("")
              : place.type != above.type   ? place.type.value_or("")
                                           : "stack";
    }
  }
  return {{text, kBold}};
}

TextLine LiveScreen::tab_bar() const {
  TextLine bar;
  for (const Place& tab : tabs_)
    bar.push_back({fmt::format(" {} ", tab_name(tab)), tab == levels_.back().place ? kInverse : kDim});
  return bar;
}

// What matters least is last.
std::vector<TextLine> LiveScreen::head() const {
  TextLine status = status_line(*snapshot_);
  if (const std::size_t warnings = distinct_warnings(*snapshot_).size(); warnings != 0)
    status.push_back({" | " + counted(warnings, "warning") + ", f shows", kYellow});
  std::vector<TextLine> lines = wrap_to(status, options_.width);
  lines.insert(lines.begin(), trail());
  if (!listing_) return lines;
  const std::optional<Owner> owner = levels_.back().place.owner;
  std::vector<const Finding*> findings = worst_first(*snapshot_);
  std::erase_if(findings, [&](const Finding* finding) { return owner && finding->owner != *owner; });
  const std::size_t shown = std::min(findings.size(), kFindingsInHead);
  for (const Finding* finding : std::span(findings).first(shown))
    lines.push_back(first_part_of(finding_headline(*finding, snapshot_->title(finding->owner)), options_.width));
  if (shown < findings.size())
    lines.push_back({{"... and " + counted(findings.size() - shown, "more finding") + ", f shows", kYellow}});
  if (!owner || levels_.size() != 2) return lines;
  Page account(options_);
  if (const Process* process = snapshot_->process_of(*owner)) {
    account.add_line({{"RSS " + format_bytes(process->rss_bytes), kBold}, {"  "}, styled_state(*process)});
    add_rss_account(account, *process);
  } else {
    add_cgroup_account(account, *snapshot_->cgroup_of(*owner));
  }
  lines.insert(lines.end(), account.lines().begin(), account.lines().end());
  return lines;
}

TextLine LiveScreen::foot() const {
  const std::string& search = levels_.back().search;
  if (is_typing_) return {{"/" + search, kBold}, {" ", kInverse}};
  TextLine line;
  if (!search.empty()) line.push_back({"only rows with '" + search + "'   ", kYellow});
  const char* keys = !listing_             ? "esc back   a all frames"
                     : levels_.size() == 1 ? "enter open   / search   s sort"
                                           : "enter open   esc back   tab view   / search   s sort";
  line.push_back({fmt::format("q quit   ? help   f findings   {}", keys), kDim});
  return first_part_of(line, options_.width);
}

void LiveScreen::add_body(std::vector<TextLine>& lines, std::size_t count) {
  Level& level = levels_.back();
  const std::size_t all = listing_ ? listing_->size() : text_.size();
  body_rows_ = std::max<std::size_t>(count, 1);
  if (listing_)
    level.first_shown = std::clamp(level.first_shown, level.index - std::min(level.index, body_rows_ - 1), level.index);
  level.first_shown = std::min(level.first_shown, all - std::min(all, body_rows_));
  FrameNames names;
  for (std::size_t index = level.first_shown; index < std::min(all, level.first_shown + count); ++index) {
    TextLine line = cut_to(listing_ ? listing_->row(index, names) : text_[index], options_.width);
    if (listing_ && index == level.index) line = {{padded(text_of(line), options_.width), kInverse}};
    lines.push_back(std::move(line));
  }
  if (all == 0 && count != 0) lines.push_back({{level.search.empty() ? "  nothing yet" : "  no row matches", kDim}});
}

std::vector<TextLine> LiveScreen::render() {
  std::vector<TextLine> above_rows{{}};
  if (!tabs_.empty()) std::ranges::move(wrap_to(tab_bar(), options_.width), std::back_inserter(above_rows));
  if (listing_)
    above_rows.insert(above_rows.end(), {first_part_of(listing_->caption(), options_.width), listing_->heading()});
  std::vector<TextLine> lines = head();
  const std::size_t needed = above_rows.size() + kLeastBodyRows + 1;
  lines.resize(std::clamp<std::size_t>(rows_ - std::min(rows_, needed), 1, lines.size()));
  lines.insert(lines.end(), above_rows.begin(), above_rows.end());
  add_body(lines, rows_ - std::min(rows_, lines.size() + 1));
  lines.resize(rows_ - 1);
  lines.push_back(foot());
  for (TextLine& line : lines) line = cut_to(std::move(line), options_.width);
  return lines;
}

}  // namespace livebytes
