// Which file's code lies where in one process, kept the same here and in the kernel.
#pragma once

#include <map>

#include "sources/bpf/follow/probed_binaries.h"
#include "sources/bpf/follow/process_slot.h"

namespace livebytes {

class CodeMap {
 public:
  CodeMap(Kernel& kernel, ProcessSlot& slot, bool describes_births)
      : kernel_(kernel), slot_(slot), describes_births_(describes_births) {}
  CodeMap(const CodeMap&) = delete;
  CodeMap& operator=(const CodeMap&) = delete;
  ~CodeMap();

  struct Added {
    ProbedBinaryRef probed;
    std::uint64_t bias;
    std::uint64_t start;
    std::uint64_t end;
  };
  struct Changes {
    std::vector<Added> added;
    std::vector<Warning> unusable_files;
    std::vector<Warning> caveats;  // of the files that were added
  };
  Result<Changes> refresh(const ProcessImage& process, ProbedBinaries& binaries);
  // Without attach cookies each probe takes an entry of a table, and Python's births have hundreds.
  Status describe_births(bool is_wanted);

  // Gives a frame its module, if the kernel met it before its code was known.
  [[nodiscard]] std::uint64_t place(std::uint64_t frame) const;

 private:
  struct Range {
    CodeMapping code;
    std::uint64_t bias = 0;
    ProbedBinaryRef probed;  // null if the file could not be used
  };

  Status add(Range& range, const ProcessImage& process, ProbedBinaries& binaries);
  void remove(const Range& range);

  Kernel& kernel_;
  ProcessSlot& slot_;
  bool describes_births_;
  std::map<std::uint64_t, Range> ranges_;  // by start
};

}  // namespace livebytes
