// Which file's code lies where in one process, kept the same here and in the kernel.
#pragma once

#include <map>

#include "kernel/kernel.h"
#include "tracing/binary_cache.h"

namespace livebytes {

class CodeMap {
 public:
  CodeMap(Kernel& kernel, std::uint32_t slot) : kernel_(kernel), slot_(slot) {}
  CodeMap(const CodeMap&) = delete;
  CodeMap& operator=(const CodeMap&) = delete;
  ~CodeMap();

  struct Added {
    std::shared_ptr<const LoadedBinary> loaded;
    std::uint64_t bias;
    std::uint64_t start;
    std::uint64_t end;
  };
  struct Changes {
    std::vector<Added> added;
    std::vector<Warning> warnings;
  };
  Result<Changes> refresh(int tid, BinaryCache& binaries);

  // Gives a frame its module, if the kernel met it before its code was known.
  [[nodiscard]] std::uint64_t place(std::uint64_t frame) const;

 private:
  struct Range {
    Mapping mapping;
    std::uint64_t bias = 0;
    std::shared_ptr<const LoadedBinary> loaded;  // null if the file could not be used
  };

  Status add(Range& range, int tid, BinaryCache& binaries);
  void remove(const Range& range);

  Kernel& kernel_;
  std::uint32_t slot_;
  std::map<std::uint64_t, Range> ranges_;  // by start
};

}  // namespace livebytes
