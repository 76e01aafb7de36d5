// What the follower tells the aggregator.
#pragma once

#include <variant>
#include <vector>

#include "abi/events.h"
#include "binaries/binary_cache.h"
#include "inference/births.h"
#include "python/code_object.h"
#include "sources/bpf/count/kernel_counters.h"
#include "sources/bpf/plan/view_slots.h"

namespace livebytes {

struct ProcessChanged {
  std::unique_ptr<Process> process;  // apart, so that every other update stays small
  SlotId slot;
};

struct ProcessEnded {
  ProcessId process;
  Duration when;
};

// Its memory is no longer worth showing: it has run exec, or it never had memory of its own.
struct ProcessDiscarded {
  ProcessId process;
  Duration when;
  std::optional<ProcessId> successor;
};

struct ModuleMapped {
  ProcessId process;
  std::uint32_t module;
  std::shared_ptr<Symbolizer> symbolizer;
  std::shared_ptr<const Interpreter> interpreter;
};

struct TableOpened {
  ProcessId process;
  const ViewSlot* slot;  // null for the table that only names the stacks of findings
  TableId table;
  SiteId stackless_site;  // takes the blocks whose own stack was lost
  bool sampled = false;
};

// A view of a process has turned out to miss some of its calls, or has begun to sample them.
struct ViewInexact {
  ProcessId process;
  View view;
  std::uint64_t sample_bytes = 0;
  bool sees_only_births = false;  // so its live figures must come from a census
};

// The process's tables that do not outlast windows keep what they hold now.
struct WindowClosed {
  ProcessId process;
  Duration start;
  Duration end;
  Duration probes{};  // what they cost the process
  std::uint64_t unknown_frees = 0;
  bool is_whole = true;           // it passed over no size
  bool has_only_objects = false;  // the other tables stay open
};

// A table that stays open for longer is no window, and tells by itself which blocks live.
inline constexpr Duration kFingerprintsFor = std::chrono::seconds(10);

struct CodeFound {
  ProcessId process;
  std::uint64_t id;
  std::unique_ptr<CodeObject> code;
};

template <typename Event>
struct EventOf {
  ProcessId process;
  std::unique_ptr<Event> event;
};

struct SiteFound {
  TableId table;
  SiteId site;
  std::uint64_t hash;
  bool complete;
  std::vector<std::uint64_t> words;
  bool inside_allocator = false;  // for a mapping
  std::unique_ptr<lb_site_note> note;
};

struct WholeKernelOpened {
  TableId table;
  SiteId stackless_site;
};

struct PerfMapFound {
  ProcessId process;
  UniqueFd file;
};

// A census has judged the process's blocks.
struct ReachFound {
  ProcessId process;
  std::shared_ptr<const BlockReach> reach;
};

// A census has told which of the objects in its python table live.
struct ObjectsFound {
  ProcessId process;
  std::shared_ptr<const LiveObjects> objects;
};

// Something went wrong for the trace as a whole.
struct TraceTrouble {
  std::unique_ptr<Warning> warning;
  bool lost_a_process = false;  // then the message follows their count
};

using Update =
    std::variant<ProcessChanged, ProcessEnded, ProcessDiscarded, ModuleMapped, TableOpened, SiteFound, lb_mapping_event,
                 lb_fingerprint_event, PerfMapFound, ViewInexact, WindowClosed, CodeFound, EventOf<lb_handle_event>,
                 EventOf<lb_finding_event>, ReachFound, ObjectsFound, TraceTrouble, WholeKernelOpened, lb_call_event>;

}  // namespace livebytes
