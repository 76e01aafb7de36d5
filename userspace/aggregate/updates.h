// What the tracing thread tells the aggregator. Naming frames can take seconds, so the two share only this queue.
#pragma once

#include <mutex>
#include <variant>
#include <vector>

#include "abi/events.h"
#include "abi/tables.h"
#include "model/snapshot.h"
#include "symbols/symbolizer.h"

namespace livebytes {

struct ProcessChanged {
  Process process;
};

struct ModuleMapped {
  ProcessId process;
  std::uint32_t module;
  std::shared_ptr<Symbolizer> symbolizer;
};

struct TableOpened {
  ProcessId process;
  View view;
  lb_table table;
};

struct SiteFound {
  std::uint32_t table;
  std::uint32_t site;
  std::uint64_t hash;
  bool complete;
  std::vector<std::uint64_t> frames;
};

struct PerfMapFound {
  ProcessId process;
  UniqueFd file;
};

struct ProcessEnded {
  ProcessId process;
  Duration when;
  bool replaced;  // by exec, so that nothing of it is left to show
};

using Update =
    std::variant<ProcessChanged, ModuleMapped, TableOpened, SiteFound, lb_mapping_event, PerfMapFound, ProcessEnded>;

class UpdateQueue {
 public:
  void post(Update update) {
    const std::lock_guard lock(mutex_);
    updates_.push_back(std::move(update));
  }

  std::vector<Update> take_all() {
    const std::lock_guard lock(mutex_);
    return std::exchange(updates_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<Update> updates_;
};

}  // namespace livebytes
