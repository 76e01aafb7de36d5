#include "sources/bpf/count/object_rows.h"

#include <fmt/core.h>

#include <cmath>

namespace livebytes {

void keep_live_objects(std::vector<Stack>& rows, const LiveObjects* objects) {
  for (Stack& row : rows) {
    const LiveObjects::Sum sum =
        objects && objects->by_stack.contains(row.id) ? objects->by_stack.at(row.id) : LiveObjects::Sum();
    row.live_bytes = std::llround(sum.bytes);
    row.live_count = std::llround(sum.count);
    // The probes see objects without their parts.
    row.allocated_bytes = std::max(row.allocated_bytes, row.live_bytes);
    row.allocated_count = std::max(row.allocated_count, row.live_count);
    row.age = row.live_count != 0 ? std::optional(sum.age) : std::nullopt;
    row.bytes_per_step.reset();
  }
}

Warning describe_coverage(const LiveObjects* objects) {
  const char* const remedy = "the objects view has them all; for an exact view, start it with PYTHONMALLOC=malloc";
  if (objects == nullptr) return {"the python view is empty, as it takes a census while the probes are on", remedy};
  const double share =
      std::min(objects->explained_bytes / std::max(static_cast<double>(objects->pool_bytes), 1.0), 1.0);
  return {fmt::format(
              "the python view is as of the last census, and has the lines of {:.0f}% of Python's pools; the rest is "
              "older than the trace, or is no object that a probe saw made",
              100 * share),
          remedy};
}

}  // namespace livebytes
