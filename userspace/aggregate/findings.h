// Turns the kernel's reports of one process into findings, counting repeats rather than listing them.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "abi/events.h"
#include "aggregate/block_search.h"
#include "model/snapshot.h"
#include "plan/functions.h"

namespace livebytes {

struct FindingContext {
  const Process& process;
  const std::vector<ProbedFunction>& functions;
  Duration started;
  std::function<Frames(std::uint32_t site)> frames_of;
  std::function<std::optional<NearbyBlock>(std::uint64_t address)> block_near;
};

class FindingLog {
 public:
  void add(const lb_finding_event& event, const FindingContext& context);
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  // Distinct ones beyond the limit.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  std::vector<Finding> findings_;
  // By kind, function, code and site.
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::int64_t, std::uint32_t>, std::size_t> places_;
  std::uint64_t dropped_ = 0;
  bool has_runtime_error_ = false;
};

}  // namespace livebytes
