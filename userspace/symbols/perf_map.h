// Names JIT code from the perf map that its runtime appends to: lines of "START SIZE NAME", in hex.
#pragma once

#include <map>
#include <string_view>

#include "base/unique_fd.h"
#include "model/frame.h"

namespace livebytes {

inline constexpr std::uint64_t kMaxPerfMapBytes = 256 << 20;

class PerfMap {
 public:
  explicit PerfMap(UniqueFd file) : file_(std::move(file)) {}

  // Reads what has been appended. Returns whether there was anything.
  bool refresh();
  // Empty if unknown.
  [[nodiscard]] std::string_view name_at(std::uint64_t address) const;

 private:
  struct Function {
    std::uint64_t end;
    std::string name;
  };

  void add_line(std::string_view line);

  UniqueFd file_;
  std::uint64_t offset_ = 0;
  std::string unfinished_line_;
  std::map<std::uint64_t, Function> functions_;  // by start
};

}  // namespace livebytes
