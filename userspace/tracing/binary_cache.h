// What is known of each file that targets run, worked out once and shared among them.
#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "kernel/code_store.h"
#include "plan/probe_plan.h"
#include "process/procfs.h"
#include "python/interpreter.h"
#include "symbols/symbolizer.h"

namespace livebytes {

struct LoadedBinary {
  std::shared_ptr<const Binary> binary;
  std::uint32_t module = 0;  // its number in frames
  ProbePlan plan;
  std::shared_ptr<const StoredTable> table;
  std::shared_ptr<Symbolizer> symbolizer;
  std::shared_ptr<const Interpreter> interpreter;  // null unless it holds a CPython that can be read
  std::vector<Warning> warnings;
};

class BinaryCache {
 public:
  BinaryCache(CodeStore& code, PlanOptions options);

  Result<std::shared_ptr<const LoadedBinary>> load(int tid, const Mapping& mapping);

  // Keeps a file for a few seconds after its last user, as short-lived programs tend to be run again.
  void drop_unused();

 private:
  // Device, inode, size and time of change.
  using FileKey = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

  struct Entry {
    std::shared_ptr<const LoadedBinary> loaded;
    Duration last_used;
  };

  void load_table(LoadedBinary& loaded);

  CodeStore& code_;
  PlanOptions options_;
  std::map<FileKey, Entry> files_;
  std::map<std::string, std::weak_ptr<const StoredTable>> tables_;  // by build id
  std::deque<std::uint32_t> free_modules_;
};

}  // namespace livebytes
