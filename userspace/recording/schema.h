// The tables of a recording: each row type names its columns once, for creating, writing and reading them.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <type_traits>

#include "model/snapshot.h"

namespace livebytes::recording {

inline constexpr std::int64_t kApplicationId = 0x4c564259;  // "LVBY"
// Only a change that older readers would misread raises it; new tables, columns and kinds do not.
inline constexpr std::int64_t kMajorVersion = 1;

// Each release that adds tables or columns raises the revision, and marks them with it. A recording of an earlier
// revision lacks them without being damaged, and they then keep their default values.
enum class Revision : std::uint8_t { k1 = 1, k2, k3, k4, k5, k6, k7, k8, k9, k10 };
inline constexpr Revision kRevision = Revision::k10;

inline constexpr std::size_t kMostFrames = 2048;

using Id = std::int64_t;

// In a table of changes, a row holds from its snapshot until the next row with its id.
enum class Keyed : std::uint8_t { kById, kBySnapshotAndId };

struct SnapshotRow {
  static constexpr const char* kTable = "snapshots";
  static constexpr Keyed kKeyed = Keyed::kById;
  Duration time{}, started{}, tracer_cpu_time{};
  std::uint64_t sample_bytes = 0, tracer_memory_bytes = 0;
  Lost lost;
  bool too_short_to_judge = false;
  Revision revision = kRevision;
  void columns(auto&& column) {
    column("time_ns", time);
    column("started_unix_ns", started);
    column("sample_bytes", sample_bytes);
    column("tracer_cpu_ns", tracer_cpu_time);
    column("tracer_memory_bytes", tracer_memory_bytes);
    column("lost_blocks", lost.blocks);
    column("lost_stacks", lost.stacks);
    column("lost_events", lost.events);
    column("revision", revision, Revision::k2);
    column("too_short_to_judge", too_short_to_judge, Revision::k3);
  }
};

struct ModuleRow {
  static constexpr const char* kTable = "modules";
  static constexpr Keyed kKeyed = Keyed::kById;
  Module module;
  void columns(auto&& column) {
    column("name", module.name);
    column("path", module.path);
    column("build_id", module.build_id);
    column("interpreter", module.interpreter);
  }
};

struct FrameRow {
  static constexpr const char* kTable = "frames";
  static constexpr Keyed kKeyed = Keyed::kById;
  Frame frame;
  std::string kind;
  std::optional<Id> module;
  void columns(auto&& column) {
    column("kind", kind);
    column("function", frame.function);
    column("file", frame.file);
    column("line", frame.line);
    column("module", module);
    column("address", frame.address);
    column("inlined", frame.inlined);
  }
};

struct PathRow {
  static constexpr const char* kTable = "paths";
  static constexpr Keyed kKeyed = Keyed::kById;
  std::string frames;  // a JSON array of ids
  void columns(auto&& column) { column("frames", frames); }
};

struct ViewRow {
  static constexpr const char* kTable = "views";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  std::string view;
  std::uint64_t live_bytes = 0;
  // So that a build which does not know the view can still show and judge it.
  std::string counts;
  int growth_rank = 0;
  bool counts_pages = false, on_device = false;
  void columns(auto&& column) {
    column("view", view);
    column("live_bytes", live_bytes);
    column("counts", counts, Revision::k2);
    column("growth_rank", growth_rank, Revision::k2);
    column("counts_pages", counts_pages, Revision::k2);
    column("on_device", on_device, Revision::k2);
  }
};

// Null where they were not watched.
struct LowColumns {
  std::array<std::optional<std::uint64_t>, static_cast<std::size_t>(Level::kCount)> bytes;

  void columns(auto&& column, std::initializer_list<Level> levels) {
    constexpr std::array kNames{"low_anonymous_bytes", "low_shared_bytes", "low_address_space_bytes",
                                "low_kernel_bytes",    "low_socket_bytes", "low_unreclaimable_bytes"};
    static_assert(kNames.size() == std::tuple_size_v<decltype(bytes)>);
    for (const Level level : levels)
      column(kNames.at(static_cast<std::size_t>(level)), bytes.at(static_cast<std::size_t>(level)), Revision::k3);
  }
};

struct ProcessRow {
  static constexpr const char* kTable = "processes";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  Process process;
  bool in_windows = false, ended = false;
  Exit exit;
  std::string views;  // names, joined by commas
  LowColumns lows;
  AllocatorAccount allocator;  // with no name if there is none
  std::string runtime;         // empty if it has no managed heap
  ManagedHeap managed;
  void columns(auto&& column) {
    column("pid", process.pid);
    column("comm", process.comm);
    column("container", process.container);
    column("pod_uid", process.pod_uid);
    column("rank", process.rank);
    column("rss_bytes", process.rss_bytes);
    column("anonymous_bytes", process.anonymous_bytes);
    column("anonymous_bytes_at_start", process.anonymous_bytes_at_start);
    column("mapped_resident_bytes", process.mapped_resident_bytes);
    column("memory_limit_bytes", process.memory_limit_bytes);
    column("memory_usage_bytes", process.memory_usage_bytes);
    column("in_windows", in_windows);
    column("heap_probed", process.heap_probed);
    column("ended", ended);
    column("exit_code", exit.code);
    column("exit_signal", exit.signal);
    column("oom_killed", exit.oom_killed);
    column("seen_since_ns", process.seen_since);
    column("seen_from_start", process.seen_from_start);
    column("probed_calls", process.probed_calls);
    column("calls_per_second", process.calls_per_second);
    column("slowdown", process.slowdown);
    column("steps", process.steps);
    column("views", views, Revision::k2);
    column("shared_bytes", process.shared_bytes, Revision::k3);
    column("swapped_bytes", process.swapped_bytes, Revision::k3);
    column("page_table_bytes", process.page_table_bytes, Revision::k3);
    column("writable_bytes", process.writable_bytes, Revision::k3);
    column("static_bytes", process.static_bytes, Revision::k3);
    column("heap_allocated_bytes", process.heap_allocated_bytes, Revision::k3);
    column("unknown_frees", process.unknown_frees, Revision::k3);
    column("unknown_device_frees", process.unknown_device_frees, Revision::k3);
    column("threads", process.threads, Revision::k3);
    column("forked", process.forked, Revision::k3);
    column("cgroup", process.cgroup, Revision::k3);
    column("limiting_cgroup", process.limiting_cgroup, Revision::k3);
    column("ending_since_ns", process.ending_since, Revision::k3);
    lows.columns(column, {Level::kAnonymous, Level::kShared, Level::kAddressSpace, Level::kKernel});
    column("allocator", allocator.name, Revision::k4);
    column("allocator_in_use_bytes", allocator.in_use_bytes, Revision::k4);
    column("allocator_cached_bytes", allocator.cached_bytes, Revision::k4);
    column("allocator_free_bytes", allocator.free_bytes, Revision::k4);
    column("allocator_fragmented_bytes", allocator.fragmented_bytes, Revision::k4);
    column("allocator_resident_bytes", allocator.resident_bytes, Revision::k4);
    column("allocator_measured_ns", allocator.measured_at, Revision::k4);
    column("census_ns", process.census_at, Revision::k5);
    column("pool_in_use_bytes", allocator.pool_bytes, Revision::k6);
    column("pool_free_bytes", allocator.pool_free_bytes, Revision::k6);
    column("mappings", process.mappings, Revision::k7);
    column("most_mappings", process.most_mappings, Revision::k7);
    column("runtime", runtime, Revision::k8);
    column("runtime_version", managed.version, Revision::k8);
    column("managed_retained_bytes", managed.levels.retained_bytes, Revision::k8);
    column("managed_resident_bytes", managed.levels.resident_bytes, Revision::k8);
    column("managed_side_bytes", managed.levels.side_bytes, Revision::k8);
    column("managed_limit_bytes", managed.limit_bytes, Revision::k8);
    column("managed_sample_bytes", managed.sample_bytes, Revision::k8);
    column("managed_counts_garbage", managed.counts_garbage, Revision::k8);
    column("managed_is_shared_memory", managed.is_shared_memory, Revision::k8);
    column("native_bytes", managed.levels.native_bytes, Revision::k8);
    column("collections", managed.levels.collections, Revision::k8);
    column("full_collections", managed.levels.full_collections, Revision::k8);
    column("ended_ns", process.ended_at, Revision::k9);
    column("mappings_as_of_ns", process.mappings_as_of, Revision::k10);
  }
};

struct CgroupRow {
  static constexpr const char* kTable = "cgroups";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  static constexpr Revision kSince = Revision::k2;
  Cgroup cgroup;
  std::string views;
  LowColumns lows;

  void columns(auto&& column) {
    column("path", cgroup.path);
    column("limit_bytes", cgroup.limit_bytes);
    column("usage_bytes", cgroup.usage_bytes);
    column("views", views);
    column("anonymous_bytes", cgroup.parts[ChargePart::kAnonymous], Revision::k3);
    column("shared_bytes", cgroup.parts[ChargePart::kShared], Revision::k3);
    column("cache_bytes", cgroup.parts[ChargePart::kCache], Revision::k3);
    column("kernel_bytes", cgroup.parts[ChargePart::kKernel], Revision::k3);
    column("socket_bytes", cgroup.parts[ChargePart::kSocket], Revision::k3);
    column("other_bytes", cgroup.parts[ChargePart::kOther], Revision::k3);
    column("reclaimable_bytes", cgroup.reclaimable_bytes, Revision::k3);
    column("swapped_bytes", cgroup.swapped_bytes, Revision::k3);
    column("ended", cgroup.ended, Revision::k3);
    column("holds_tracer", cgroup.holds_tracer, Revision::k3);
    lows.columns(column, {Level::kAnonymous, Level::kShared, Level::kKernel, Level::kSocket, Level::kUnreclaimable});
  }
};

// One of the two is set.
struct OwnerColumns {
  std::optional<ProcessId> process;
  std::optional<CgroupId> cgroup;
};

struct LabelColumns {
  std::string device;
  bool copy_on_write = false;
  std::string general;  // a JSON object, or empty
};

struct StackRow {
  static constexpr const char* kTable = "stacks";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  Stack stack;
  OwnerColumns owner;
  LabelColumns labels;
  std::string view;
  Id path = 0;
  Evidence evidence;
  std::optional<Duration> oldest;  // unlike an age, it stays the same while nothing happens
  void columns(auto&& column) {
    column("process", owner.process);
    column("view", view);
    column("path", path);
    column("live_bytes", stack.live_bytes);
    column("live_count", stack.live_count);
    column("allocated_bytes", stack.allocated_bytes);
    column("allocated_count", stack.allocated_count);
    column("oldest_ns", oldest);
    column("device", labels.device);
    column("bytes_per_step", stack.bytes_per_step);
    column("estimated", stack.estimated);
    column("copy_on_write", labels.copy_on_write);
    column("complete", stack.complete);
    column("cgroup", owner.cgroup, Revision::k2);
    column("labels", labels.general, Revision::k2);
    column("reachable_bytes", stack.reach.reachable_bytes, Revision::k4);
    column("unreachable_bytes", stack.reach.unreachable_bytes, Revision::k4);
    column("unreachable_count", stack.reach.unreachable_count, Revision::k4);
    column("bytes_per_second", stack.bytes_per_second, Revision::k5);
    column("type", evidence.type, Revision::k5);
    column("holder", evidence.holder, Revision::k5);
    column("observed_blocks", evidence.observed_blocks, Revision::k5);
    column("peak_bytes", stack.at_peak.bytes, Revision::k9);
    column("peak_count", stack.at_peak.count, Revision::k9);
  }
};

struct PeakRow {
  static constexpr const char* kTable = "peaks";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  static constexpr Revision kSince = Revision::k9;
  ProcessId process{};
  std::string view;
  Duration time{};
  std::uint64_t bytes = 0;
  void columns(auto&& column) {
    column("process", process);
    column("view", view);
    column("time_ns", time);
    column("bytes", bytes);
  }
};

struct WindowRow {
  static constexpr const char* kTable = "windows";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  Duration start{}, end{};
  void columns(auto&& column) {
    column("start_ns", start);
    column("end_ns", end);
  }
};

struct WindowStackRow : StackRow {
  static constexpr const char* kTable = "window_stacks";
};

struct FindingRow {
  static constexpr const char* kTable = "findings";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  Finding finding;
  std::string kind;
  OwnerColumns owner;
  std::string view;
  std::string basis;
  void columns(auto&& column) {
    column("kind", kind);
    column("process", owner.process);
    column("message", finding.message);
    column("code", finding.code);
    column("code_name", finding.code_name);
    column("count", finding.count);
    column("is_first", finding.first);
    column("view", view);
    column("bytes", finding.bytes);
    column("bytes_per_second", finding.bytes_per_second);
    column("bytes_per_step", finding.bytes_per_step);
    column("time_to_limit_ns", finding.time_to_limit);
    column("cgroup", owner.cgroup, Revision::k2);
    column("basis", basis, Revision::k3);
    column("part", finding.part, Revision::k3);
    column("share", finding.share, Revision::k3);
    column("cause", finding.cause, Revision::k3);
    column("type", finding.type, Revision::k4);
    column("holder", finding.holder, Revision::k4);
  }
};

struct FindingStackRow {
  static constexpr const char* kTable = "finding_stacks";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  Id finding = 0;
  std::string role;
  Id path = 0;
  std::optional<int> tid;
  std::optional<Duration> time;
  void columns(auto&& column) {
    column("finding", finding);
    column("role", role);
    column("path", path);
    column("tid", tid);
    column("time_ns", time);
  }
};

struct FindingCallRow {
  static constexpr const char* kTable = "finding_calls";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  Id finding = 0;
  RuntimeCall call;
  void columns(auto&& column) {
    column("finding", finding);
    column("function", call.function);
    column("code", call.code);
    column("time_ns", call.time);
  }
};

struct WarningRow {
  static constexpr const char* kTable = "warnings";
  static constexpr Keyed kKeyed = Keyed::kBySnapshotAndId;
  std::optional<ProcessId> process;
  Warning warning;
  void columns(auto&& column) {
    column("process", process);
    column("message", warning.message);
    column("remedy", warning.remedy);
  }
};

template <typename Row>
constexpr Revision revision_that_added() {
  if constexpr (requires { Row::kSince; }) return Row::kSince;
  return Revision::k1;
}

// Calls `visit` with an empty row of each table.
void for_each_table(auto&& visit) {
  [&](auto... rows) { (visit(rows), ...); }(SnapshotRow{}, ModuleRow{}, FrameRow{}, PathRow{}, ViewRow{}, ProcessRow{},
                                            CgroupRow{}, StackRow{}, PeakRow{}, WindowRow{}, WindowStackRow{},
                                            FindingRow{}, FindingStackRow{}, FindingCallRow{}, WarningRow{});
}

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

}  // namespace livebytes::recording
