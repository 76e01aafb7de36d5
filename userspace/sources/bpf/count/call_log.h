// Prints a line for each block that is allocated or freed, for --calls.
#pragma once

#include <unordered_map>

#include "abi/events.h"
#include "base/clock.h"
#include "model/frame.h"
#include "model/view.h"

namespace livebytes {

class CallLog {
 public:
  // `frames` are those that allocated the block.
  void add(const lb_call_event& call, Duration started, View view, const std::shared_ptr<const Frames>& frames);
  void print();

  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  std::string lines_;
  std::uint64_t waiting_ = 0;
  std::uint64_t dropped_ = 0;
  std::unordered_map<std::shared_ptr<const Frames>, std::string> places_;
};

}  // namespace livebytes
