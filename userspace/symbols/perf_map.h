// Names JIT code from the perf map that its runtime writes: lines of "START SIZE NAME", in hex.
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

  // Reads what has been appended, or all of a map that has been written anew. Returns whether there was anything.
  bool refresh();
  // Native, unless it has named a Java method or a JavaScript function.
  [[nodiscard]] Language language() const { return language_; }
  // Empty if unknown.
  [[nodiscard]] std::string_view name_at(std::uint64_t address) const;

 private:
  struct Function {
    std::uint64_t end;
    std::string name;
  };

  [[nodiscard]] bool was_rewritten();
  void add_line(std::string_view line);

  UniqueFd file_;
  std::uint64_t offset_ = 0;
  std::string last_bytes_;  // before the offset
  std::pair<std::int64_t, std::int64_t> changed_at_;
  Language language_ = Language::kNative;
  std::string unfinished_line_;
  std::map<std::uint64_t, Function> functions_;  // by start
};

}  // namespace livebytes
