// What the probes need of each file that targets run: a number for its frames, a plan, and an unwind table.
#pragma once

#include <deque>

#include "binaries/binary_cache.h"
#include "process/code_mappings.h"
#include "sources/bpf/kernel/code_store.h"
#include "sources/bpf/plan/settings.h"

namespace livebytes {

struct ProbedBinary {
  std::shared_ptr<const LoadedBinary> loaded;
  std::uint32_t module = 0;  // its number in frames
  ProbePlan plan;
  std::shared_ptr<const StoredUnwindTable> unwind_table;
  std::vector<Warning> warnings;                 // with those of `loaded` and the plan
  std::shared_ptr<const ProbedBinary> original;  // for one without its probes: that whose number it uses

  [[nodiscard]] const Binary& binary() const { return *loaded->binary; }
};

using ProbedBinaryRef = std::shared_ptr<const ProbedBinary>;

class ProbedBinaries {
 public:
  ProbedBinaries(CodeStore& code, const TraceSettings& settings);

  Result<ProbedBinaryRef> load(const ProcessImage& process, const CodeMapping& code);

  // Keeps a file for a few seconds after its last user, as short-lived programs tend to be run again.
  void drop_unused();

 private:
  struct Entry {
    ProbedBinaryRef probed;
    Duration last_used;
  };

  Result<ProbedBinaryRef> prepare(const std::shared_ptr<const LoadedBinary>& loaded);
  void store_unwind_table(ProbedBinary& probed);

  CodeStore& code_;
  const PlanOptions& options_;
  BinaryCache binaries_;
  std::map<const LoadedBinary*, Entry> entries_;
  std::map<std::string, std::weak_ptr<const StoredUnwindTable>> unwind_tables_;  // by build id
  std::deque<std::uint32_t> free_modules_;
};

}  // namespace livebytes
