#include "verdicts/lost_blocks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostLosses = 10;

struct Loss {
  std::string name;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  std::uint64_t own_bytes = 0;  // of the blocks that nothing at all points to, where that is known
  const Stack* largest = nullptr;
  std::uint64_t largest_bytes = 0;
  bool estimated = false;
  std::uint64_t bytes_beyond = 0;  // of the smaller losses, which get no finding
};

class Losses {
 public:
  Loss& add(const std::string& name, const Stack& row, std::uint64_t bytes, std::uint64_t count) {
    Loss& loss = by_name_.try_emplace(name, Loss{name}).first->second;
    total_ += bytes;
    loss.bytes += bytes;
    loss.count += count;
    loss.estimated |= row.estimated;
    if (!loss.largest || bytes > loss.largest_bytes)
      std::tie(loss.largest, loss.largest_bytes) = std::pair(&row, bytes);
    return loss;
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }

  // The largest, and those beside it that are no trifle.
  [[nodiscard]] std::vector<Loss> notable(std::uint64_t least_bytes) const {
    std::vector<Loss> losses;
    if (by_name_.empty() || (total_ < least_bytes && least_bytes > 1)) return losses;
    for (const auto& [name, loss] : by_name_) losses.push_back(loss);
    std::ranges::stable_sort(losses, std::greater(), &Loss::bytes);
    std::size_t count = 1;
    const std::uint64_t least_each = least_bytes == 1 ? 0 : total_ / 10;
    while (count < std::min(losses.size(), kMostLosses) && losses[count].bytes >= least_each) ++count;
    for (const Loss& loss : std::span(losses).subspan(count)) losses[count - 1].bytes_beyond += loss.bytes;
    losses.resize(count);
    return losses;
  }

 private:
  std::map<std::string, Loss> by_name_;
  std::uint64_t total_ = 0;
};

std::string amount_of(const Loss& loss) {
  return fmt::format("{}{} in {}", loss.estimated ? "about " : "", format_bytes(loss.bytes),
                     counted(loss.count, "block"));
}

Finding finding_on(const Subject& subject, const Loss& loss, std::string message, const char* role) {
  if (loss.bytes_beyond > loss.bytes / 10) message += "; smaller losses come to " + format_bytes(loss.bytes_beyond);
  return {.kind = FindingKind::kUnreachable,
          .owner = subject.owner,
          .message = std::move(message),
          .stacks = {{role, {*loss.largest->frames}}},
          .basis = loss.largest->evidence ? Basis::kInferred : Basis::kMeasured,
          .view = loss.largest->view,
          .bytes = loss.bytes};
}

}  // namespace

std::vector<Finding> judge_lost_blocks(const Subject& subject) {
  Losses measured;
  Losses inferred;
  Losses by_type;
  for (const Stack* row : subject.rows) {
    if ((row->view != View::kObjects && row->reach.unreachable_count == 0) || reach_of(*row) != Reach::kUnreachable)
      continue;
    if (row->view != View::kObjects) {
      (row->evidence ? inferred : measured)
          .add(line_name(*row, subject.names), *row, row->reach.unreachable_bytes, row->reach.unreachable_count);
    } else if (!row->frames->empty() && !ends_in_holder(*row->frames)) {
      // The census gives a holder to the losses that it has found harmless.
      // What only lost blocks point to goes with them.
      Loss& loss = by_type.add(row->frames->back()->function, *row, row->live_bytes, row->live_count);
      if (row->frames->size() == 1) loss.own_bytes += row->live_bytes;
    }
  }
  const std::uint64_t least = subject.process->least_lost_bytes;
  std::vector<Finding> findings;
  const Losses& by_line = measured.total() > inferred.total() / 2 ? measured : inferred;
  for (const Loss& loss : by_line.notable(least)) {
    const Evidence* evidence = loss.largest->evidence.get();
    const std::string message =
        fmt::format("{} made {} that the program can no longer reach{}", loss.name, amount_of(loss),
                    evidence ? ", to judge by those that it was seen to make" : "");
    findings.push_back(finding_on(subject, loss, message, "allocated"));
    if (evidence) findings.back().type = evidence->type;
  }
  // The lines have only the blocks that were made during the trace, at their requested sizes.
  if (!findings.empty() && by_line.total() > by_type.total() / 2) return findings;
  for (const Loss& loss : by_type.notable(least)) {
    const std::string what = printable(loss.name) + (loss.own_bytes < loss.bytes ? ", and what they point to" : "");
    Finding& finding = findings.emplace_back(finding_on(
        subject, loss, fmt::format("the program can no longer reach {}: {}", amount_of(loss), what), "lost"));
    finding.type = type_in({loss.largest->frames->back()});
  }
  return findings;
}

}  // namespace livebytes
