#include "verdicts/line_names.h"

namespace livebytes {

std::string line_name(const Stack& row, FrameNames& names) {
  return with_labels(names.line(*row.frames), without(row.labels, {kFileLabel, kCacheLabel}));
}

std::string filling_place(const Stack& row, FrameNames& names) {
  const FrameRef* frame = names.blamed_frame(*row.frames);
  if (frame == nullptr) return "";
  return is_managed(**frame) ? source_place(**frame) : names.of(*frame).text;
}

LineNames::Named LineNames::of(const Stack& row, FrameNames& names) {
  Entry& entry = rows_[row.id];
  if (entry.frames != row.frames)
    entry = {row.frames,
             {&*texts_.insert(line_name(row, names)).first, &*texts_.insert(filling_place(row, names)).first}};
  return entry.named;
}

void LineNames::trim_for(std::size_t rows) {
  constexpr std::size_t kFew = 1024;
  if (rows_.size() > 2 * rows + kFew) *this = {};
}

}  // namespace livebytes
