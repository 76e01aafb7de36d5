// What the tracing thread tells the aggregator. Naming frames can take seconds, so the two share only this queue.
#pragma once

#include <mutex>
#include <variant>
#include <vector>

#include "abi/events.h"
#include "abi/tables.h"
#include "model/snapshot.h"
#include "python/code_object.h"
#include "symbols/symbolizer.h"

namespace livebytes {

struct ProcessChanged {
  Process process;
  std::uint32_t slot;
};

struct ModuleMapped {
  ProcessId process;
  std::uint32_t module;
  std::shared_ptr<Symbolizer> symbolizer;
  std::shared_ptr<const Interpreter> interpreter;
};

struct TableOpened {
  ProcessId process;
  std::optional<View> view;  // none for the table that holds the stacks of findings
  lb_table table;
};

// A view of a process has turned out to miss some of its calls, or has begun to sample them.
struct ViewInexact {
  ProcessId process;
  View view;
  std::uint64_t sample_bytes = 0;
};

struct WindowClosed {
  ProcessId process;
  ViewSet views;
  Duration start;
  Duration end;
};

struct CodeFound {
  ProcessId process;
  std::uint64_t id;
  CodeObject code;
};

template <typename Event>
struct EventOf {
  ProcessId process;
  std::unique_ptr<Event> event;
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
    std::variant<ProcessChanged, ModuleMapped, TableOpened, SiteFound, lb_mapping_event, PerfMapFound, ProcessEnded,
                 ViewInexact, WindowClosed, CodeFound, EventOf<lb_handle_event>, EventOf<lb_finding_event>>;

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
