#include "exporters/screen/texts.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/finding_order.h"
#include "base/units.h"
#include "exporters/terminal/finding_groups.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

constexpr auto kKeyHelp = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Up Down k j", "select a row, or scroll"},
    {"PgUp PgDn", "move by a screen; Home and End go to either end"},
    {"Enter Right", "open a process, a holder, a type or a stack"},
    {"Esc Left", "go back; Esc clears a search first"},
    {"Tab v", "the process's next table; Shift-Tab for the one before"},
    {"/", "search this table; Enter keeps the search"},
    {"s", "sort by the next key"},
    {"a", "show all of a stack's frames, or fold them again"},
    {"f", "all findings and warnings, with the next command to run"},
    {"? h", "this help"},
    {"q Ctrl-C", "stop, print a summary and write the outputs"},
});

void add_help(Page& page) {
  for (const auto& [keys, action] : kKeyHelp)
    page.add_sentence({{fmt::format("  {:<13}", keys), kBold}, {std::string(action)}});
  page.add_line({});
  page.add_sentence(
      {{"~ marks an estimate. IN 30s is the change over that time. GROWTH is a steady rate that was found."}});
}

void add_all_findings(Page& page, const Snapshot& snapshot) {
  for (const Finding* finding : worst_first(snapshot)) {
    add_finding_group(page, {finding}, snapshot, SIZE_MAX);
    page.add_line({});
  }
  if (snapshot.findings.empty()) page.add_sentence({{snapshot.too_short_to_judge ? "no findings yet" : "no findings"}});
  add_warnings(page, snapshot);
}

void add_one_stack(Page& page, const Snapshot& snapshot, StackId id) {
  const auto stack = std::ranges::find(snapshot.stacks, id, &Stack::id);
  if (stack == snapshot.stacks.end()) return page.add_sentence({{"this stack holds nothing now"}});
  TextLine figures{
      {format_figure(stack->live_bytes, stack->estimated) + " live", kBold},
      {fmt::format(" in {} of {}", counted(stack->live_count, unit_of(stack->view)), snapshot.title(stack->owner))},
      {stack->age ? ", the oldest for " + format_duration(*stack->age) : ""},
      {stack->view->from_census ? ""
                                : "; " + format_figure(stack->allocated_bytes, stack->estimated) + " allocated in all"},
      {stack->evidence ? "; " + describe_evidence(*stack->evidence) : ""}};
  std::ranges::move(describe_labels(*stack), std::back_inserter(figures));
  page.add_sentence(figures);
  page.add_line({});
  if (!is_unattributed(*stack)) page.add_frames(*stack->frames, stack->complete);
}

}  // namespace

std::optional<std::vector<TextLine>> text_at(const Place& place, const Snapshot& snapshot,
                                             const TerminalOptions& options) {
  Page page(options);
  if (place.shows == Shows::kHelp) add_help(page);
  if (place.shows == Shows::kFindings) add_all_findings(page, snapshot);
  if (place.shows == Shows::kOneStack) add_one_stack(page, snapshot, place.stack);
  if (page.lines().empty()) return std::nullopt;
  // A command is kept whole elsewhere, but here nothing else would wrap it.
  std::vector<TextLine> lines;
  for (const TextLine& line : page.lines()) std::ranges::move(wrap_to(line, options.width), std::back_inserter(lines));
  return lines;
}

}  // namespace livebytes
