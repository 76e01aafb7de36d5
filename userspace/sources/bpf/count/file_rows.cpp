#include "sources/bpf/count/file_rows.h"

#include <deque>

#include <unordered_map>

#include "abi/hash.h"

namespace livebytes {

std::string common_file_label(std::string_view left, std::string_view right) {
  if (left == right) return std::string(left);
  std::string common(left.begin(), std::ranges::mismatch(left, right).in1);
  // Otherwise it would change as a counter in the names does.
  common.erase(common.find_last_not_of("0123456789*") + 1);
  return common + "*";
}

void add_row(const Stack& row, Stack& sum) {
  for (const auto figure : {&Stack::live_bytes, &Stack::live_count, &Stack::allocated_bytes, &Stack::allocated_count})
    sum.*figure += row.*figure;
  sum.age = std::max(sum.age, row.age);
  if (row.bytes_per_step) sum.bytes_per_step = sum.bytes_per_step.value_or(0) + *row.bytes_per_step;
}

void fold_files(std::vector<Stack>& rows, std::uint64_t salt) {
  constexpr std::size_t kFewFiles = 4;
  struct Files {
    std::size_t count = 0;
    std::uint64_t bytes = 0;
    Stack* rest = nullptr;
  };
  std::unordered_map<const Frames*, Files> stacks;
  for (const Stack& row : rows) {
    Files& files = stacks[row.frames.get()];
    files.count += row.labels.contains(kFileLabel);
    files.bytes += row.live_bytes;
  }
  std::deque<Stack> rests;
  std::erase_if(rows, [&](const Stack& row) {
    Files& files = stacks.at(row.frames.get());
    if (files.count <= kFewFiles || row.live_bytes > files.bytes / 10) return false;
    if (!files.rest) {
      files.rest = &rests.emplace_back(row);
      const auto stack = reinterpret_cast<std::uint64_t>(row.frames.get());
      files.rest->id = StackId{mix(mix(stack, salt), row.view->growth_rank)};
      return true;
    }
    add_row(row, *files.rest);
    std::string& label = files.rest->labels[kFileLabel];
    label = common_file_label(label, label_value(row.labels, kFileLabel));
    return true;
  });
  std::ranges::move(rests, std::back_inserter(rows));
}

}  // namespace livebytes
