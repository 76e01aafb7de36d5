#include "verdicts/heap_growth.h"

#include <algorithm>

#include "verdicts/stack_signs.h"

namespace livebytes {

HeapGrowth::HeapGrowth(const Subject& subject) : subject_(subject) {
  double in_objects = 0;
  std::map<std::pair<std::string, bool>, InferredLine> lines;
  for (const Stack* row : subject.rows) {
    if (row->bytes_per_second <= 0) continue;
    (row->evidence ? inferred_ : objects_).push_back(row);
    (row->evidence ? per_second_ : in_objects) += row->bytes_per_second;
    if (!row->evidence || refills_a_pool(*row, subject.names) || starts_a_thread(*row->frames)) continue;
    const bool hidden = subject.hides(*row);
    const std::string& name = *subject.named(*row).line;
    InferredLine& line = lines.try_emplace({name, hidden}, InferredLine{name, row, hidden}).first->second;
    if (row->bytes_per_second > line.row->bytes_per_second) line.row = row;
    line.per_second += row->bytes_per_second;
    line.live_bytes += row->live_bytes;
    line.observed_blocks += row->evidence->observed_blocks;
  }
  per_second_ = std::max(per_second_, in_objects);
  for (auto& [key, line] : lines) lines_.push_back(std::move(line));
  std::ranges::stable_sort(lines_, std::greater(), &InferredLine::per_second);
}

GrowingBlocks HeapGrowth::holder_beside(const std::set<std::string>& named_lines) const {
  std::map<std::string_view, GrowingBlocks> holders;
  for (const Stack* row : objects_) {
    GrowingBlocks& blocks = holders[holder_in(*row->frames)];
    if (!blocks.row || row->bytes_per_second > blocks.row->bytes_per_second) blocks.row = row;
    blocks.per_second += row->bytes_per_second;
  }
  for (const Stack* row : inferred_) {
    const auto blocks = holders.find(row->evidence->holder);
    if (blocks != holders.end() && named_lines.contains(*subject_.named(*row).line))
      blocks->second.per_second -= row->bytes_per_second;
  }
  GrowingBlocks most;
  for (const auto& [holder, blocks] : holders) most = blocks.per_second > most.per_second ? blocks : most;
  return most;
}

}  // namespace livebytes
