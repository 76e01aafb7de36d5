// What a page tells of: a snapshot, its timeline, and the rows that hold or held memory.
#pragma once

#include <nlohmann/json.hpp>

#include "analysis/timeline.h"
#include "exporters/common/writer.h"
#include "model/comparison.h"
#include "model/history.h"

namespace livebytes {

using PageJson = nlohmann::json;

struct PageRow {
  const Stack* stack;
  const History::Series* series;  // may be null
  bool live;
};

struct PageSubject {
  const Snapshot& snapshot;
  const ExportOptions& options;
  const Difference* difference;  // null unless the snapshot's two points are the sides of one
  Timeline timeline;
  std::vector<PageRow> rows;  // the stacks that hold something now, largest first, then those that did
};

PageSubject page_subject(const Snapshot& snapshot, const ExportOptions& options, const Difference* difference);

}  // namespace livebytes
