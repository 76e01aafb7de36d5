#include "recording/reader.h"

#include <charconv>

#include "base/text.h"
#include "base/units.h"
#include "model/language.h"
#include "recording/conversions.h"
#include "recording/peak.h"
#include "recording/stored_rows.h"

namespace livebytes {
namespace recording {
namespace {

// What is read grows with the file, but for frames that many findings share and owners at every point.
constexpr std::size_t kMostCopiedFrames = 1 << 23;
constexpr std::size_t kMostOwners = 1 << 17;

struct Taken {
  Id id = 0;
  SnapshotRow row;
};

// Revision 1 does not list a process's tables. Between its windows, a process had only these three.
ViewSet views_in_revision_1(const Process& process, const std::vector<View>& traced) {
  const ViewSet lasting{View::kResident, View::kDevice, View::kPinned};
  ViewSet views;
  for (const View view : traced) {
    if (process.mode == Mode::kContinuous || lasting.contains(view)) views.insert(view);
  }
  return views;
}

class Replay {
 public:
  explicit Replay(StoredRows rows) : rows_(std::move(rows)) {}

  std::optional<Snapshot> read(const Moment& moment, const Focus& focus) {
    rows_.scan<SnapshotRow>(0, [&](const RowKey& key, SnapshotRow& row) {
      if (row.time < (taken_.empty() ? Duration() : taken_.back().row.time)) return rows_.warn_of_damage("snapshots");
      taken_.push_back({key.id, row});
    });
    if (taken_.empty()) return std::nullopt;
    rows_.scan<ViewRow>(taken_.back().id, [&](const RowKey& /*key*/, ViewRow& row) { views_.learn(row); });
    std::optional<FoundPeak> peak;
    if (moment.kind == Moment::Kind::kPeak) peak = find_peak(rows_, views_, taken_.back().id, focus);
    if (peak) keep_taken([&](const Taken& taken) { return taken.id <= peak->snapshot; });
    if (moment.kind == Moment::Kind::kTime)
      keep_taken([&](const Taken& taken) { return taken.row.time <= moment.time; });
    last_ = taken_.back().id;
    choose_points();
    const SnapshotRow& row = taken_.back().row;
    now_ = {.started = std::chrono::system_clock::time_point(row.started),
            .elapsed = row.time,
            .sample_bytes = row.sample_bytes,
            .too_short_to_judge = row.too_short_to_judge,
            .tracer_cpu_time = row.tracer_cpu_time,
            .tracer_memory_bytes = row.tracer_memory_bytes,
            .lost = row.lost};
    read_paths();
    read_owners<ProcessRow>(processes_);
    if (rows_.revision() < Revision::k9) date_ends();
    read_owners<CgroupRow>(cgroups_);
    read_stacks();
    read_views();
    read_peaks();
    read_windows();
    read_findings();
    read_warnings();
    for (auto& [id, process] : processes_) {
      if (rows_.revision() == Revision::k1) process.views = views_in_revision_1(process, now_.views);
      now_.processes.push_back(std::move(process));
    }
    for (auto& [id, cgroup] : cgroups_) now_.cgroups.push_back(std::move(cgroup));
    if (peak) show_peak(*peak, now_);
    return std::move(now_);
  }

 private:
  void keep_taken(const auto& is_up_to_moment) {
    taken_.resize(std::max<std::size_t>(1, std::ranges::count_if(taken_, is_up_to_moment)));
  }

  // Those that the live trace kept.
  void choose_points() {
    History::Thinner thinner;
    std::vector<Duration> times;
    for (const Taken& taken : taken_) {
      const std::vector<std::uint32_t> kept = thinner.make_room(times);
      for (std::size_t place = 0; place < kept.size(); ++place) {
        times[place] = times[kept[place]];
        point_ids_[place] = point_ids_[kept[place]];
      }
      times.resize(kept.size());
      point_ids_.resize(kept.size());
      times.push_back(taken.row.time);
      point_ids_.push_back(taken.id);
    }
    for (const Duration time : times) points_.push_back({time});
  }

  // The first point that shows a change made at `snapshot`.
  [[nodiscard]] std::uint32_t point_of(Id snapshot) const {
    return static_cast<std::uint32_t>(std::lower_bound(point_ids_.begin(), point_ids_.end(), snapshot) -
                                      point_ids_.begin());
  }

  template <typename Row>
  std::map<Id, Row> current_rows() {
    std::map<Id, Row> rows;
    rows_.scan<Row>(last_, [&](const RowKey& key, Row& row) {
      if (key.gone) {
        rows.erase(key.id);
      } else {
        rows[key.id] = std::move(row);
      }
    });
    return rows;
  }

  void read_paths() {
    std::unordered_map<Id, std::shared_ptr<const Module>> modules;
    rows_.scan<ModuleRow>(0, [&](const RowKey& key, ModuleRow& row) {
      modules[key.id] = std::make_shared<Module>(std::move(row.module));
    });
    std::unordered_map<Id, FrameRef> frames;
    rows_.scan<FrameRow>(0, [&](const RowKey& key, FrameRow& row) {
      const std::optional<Language> language = value_named(kLanguages, row.kind);
      if (!language) rows_.warn_of_unknown("kind of frame", row.kind);
      row.frame.language = language.value_or(Language::kNative);
      if (row.module) row.frame.module = modules[*row.module];
      frames[key.id] = std::make_shared<Frame>(std::move(row.frame));
    });
    const FrameRef unreadable = std::make_shared<Frame>(Frame{.function = "[damaged]"});
    Frames path;
    rows_.scan<PathRow>(0, [&](const RowKey& key, PathRow& row) {
      path.clear();
      const char* end = row.frames.data() + row.frames.size();
      for (const char* next = row.frames.data(); next != end && path.size() < kMostFrames;) {
        Id id = 0;
        const char* after = std::from_chars(next, end, id).ptr;
        if (after == std::exchange(next, std::max(after, next + 1))) continue;
        const auto frame = frames.find(id);
        if (frame == frames.end()) frames_missing_ = true;
        path.push_back(frame == frames.end() ? unreadable : frame->second);
      }
      paths_[key.id] = std::make_shared<Frames>(path);
    });
    if (frames_missing_) rows_.warn_of_damage(FrameRow::kTable);
  }

  const std::shared_ptr<const Frames>& path(Id id) {
    if (const auto found = paths_.find(id); found != paths_.end()) return found->second;
    rows_.warn_of_damage(PathRow::kTable);
    return no_frames_;
  }

  Process unpack(ProcessRow& row) const {
    row.process.mode = row.in_windows ? Mode::kWindows : Mode::kContinuous;
    if (row.ended) row.process.exit = row.exit;
    row.process.views = views_.find_joined(row.views);
    row.process.lows = lows_in(row.lows);
    if (!row.allocator.name.empty()) row.process.allocator = std::move(row.allocator);
    if (const auto runtime = value_named(kRuntimes, row.runtime))
      row.process.managed.emplace(std::move(row.managed)).runtime = *runtime;
    return std::move(row.process);
  }

  Cgroup unpack(CgroupRow& row) const {
    row.cgroup.views = views_.find_joined(row.views);
    row.cgroup.lows = lows_in(row.lows);
    if (rows_.revision() < Revision::k3) row.cgroup.parts[ChargePart::kOther] = row.cgroup.usage_bytes;
    return std::move(row.cgroup);
  }

  // Also adds them to each point of the history.
  template <typename Row, typename OwnerId, typename Item>
  void read_owners(std::map<OwnerId, Item>& owners) {
    std::uint32_t filled = 0;
    std::map<OwnerId, Levels> lows;  // of the rows since the last point that was filled
    const auto fill_before = [&](std::size_t point) {
      for (; filled < point; ++filled) {
        for (const auto& [id, owner] : owners) {
          History::OwnerSample& sample = points_[filled].owners.emplace_back(History::sample_of(owner));
          if (const auto earlier = lows.find(id); earlier != lows.end()) keep_lower(sample.lows, earlier->second);
        }
        lows.clear();
      }
    };
    rows_.scan<Row>(last_, [&](const RowKey& key, Row& row) {
      fill_before(point_of(key.snapshot));
      const auto id = static_cast<OwnerId>(key.id);
      owners.erase(id);
      if (owners.size() >= kMostOwners) return rows_.warn_of_damage(Row::kTable);
      if (key.gone) return;
      (owners[id] = unpack(row)).id = id;
      const Levels latest = History::sample_of(owners[id]).lows;
      keep_lower(lows.try_emplace(id, latest).first->second, latest);
    });
    fill_before(points_.size());
  }

  // By the first point at which each had ended.
  void date_ends() {
    for (const History::Point& point : points_) {
      for (const History::OwnerSample& sample : point.owners) {
        const auto process = processes_.find(std::get<ProcessId>(sample.owner));
        if (!sample.running && process != processes_.end() && !process->second.ended_at)
          process->second.ended_at = point.time;
      }
    }
  }

  [[nodiscard]] bool has_owner(const Owner& owner) const {
    const OwnerColumns ids = columns_of(owner);
    return ids.cgroup ? cgroups_.contains(*ids.cgroup) : processes_.contains(*ids.process);
  }

  // What belongs to an owner whose own row was lost is still shown.
  bool ensure_owner(const Owner& owner) {
    if (has_owner(owner)) return true;
    const OwnerColumns ids = columns_of(owner);
    rows_.warn_of_damage(ids.cgroup ? CgroupRow::kTable : ProcessRow::kTable);
    if (processes_.size() + cgroups_.size() >= kMostOwners) return false;
    if (ids.cgroup) cgroups_[*ids.cgroup] = {.id = *ids.cgroup, .path = "[damaged]"};
    if (ids.process) processes_[*ids.process] = {.id = *ids.process, .comm = "[damaged]"};
    return true;
  }

  bool complete_stack(Id id, StackRow& row, Duration now) {
    const std::optional<View> view = views_.find(row.view);
    if (!view) {
      rows_.warn_of_unknown("view", row.view);
      return false;
    }
    row.stack.id = static_cast<StackId>(id);
    row.stack.view = *view;
    row.stack.owner = owner_in(row.owner);
    const std::optional<Labels> labels = labels_in(row.labels);
    if (!labels) rows_.warn_of_damage(StackRow::kTable);
    row.stack.labels = labels.value_or(Labels());
    row.stack.frames = path(row.path);
    if (*view == View::kInferred) row.stack.evidence = std::make_shared<Evidence>(row.evidence);
    if (row.oldest) row.stack.age = std::max(now - *row.oldest, Duration());
    return true;
  }

  // One pass over the changes, so that the cost is theirs rather than that of stacks times points.
  void read_stacks() {
    struct Replayed {
      StackRow row;
      History::Series series;
      bool gone = false;
    };
    std::unordered_map<Id, Replayed> replayed;
    replayed.reserve(paths_.size());
    rows_.scan<StackRow>(last_, [&](const RowKey& key, StackRow& row) {
      if (key.gone && !replayed.contains(key.id)) return;
      auto& [latest, series, gone] = replayed[key.id];
      gone = key.gone;
      if (gone) {
        latest.stack.live_bytes = latest.stack.live_count = 0;
      } else {
        latest = std::move(row);
      }
      series.record(point_of(key.snapshot), latest.stack.live_bytes);
    });
    std::unordered_map<StackId, History::Series> series(replayed.size());
    now_.stacks.reserve(replayed.size());
    for (auto& [id, last] : replayed) {
      if (!complete_stack(id, last.row, now_.elapsed)) continue;
      const Stack& stack = last.row.stack;
      if (!(last.gone ? has_owner(stack.owner) : ensure_owner(stack.owner))) continue;
      if (!last.gone) now_.stacks.push_back(stack);
      if (!last.series.changes.empty()) series[stack.id] = {stack, std::move(last.series.changes)};
    }
    sort_by_size(now_.stacks);
    now_.history = std::make_shared<History>(std::move(points_), std::move(series));
  }

  void read_views() {
    ViewSet views;
    for (const auto& [id, row] : current_rows<ViewRow>()) {
      const std::optional<View> view = views_.find(row.view);
      if (view) views.insert(*view);
      if (!view) rows_.warn_of_unknown("view", row.view);
    }
    for (const Stack& stack : now_.stacks) views.insert(stack.view);
    now_.views.assign(views.begin(), views.end());
  }

  void read_peaks() {
    for (const auto& [id, row] : current_rows<PeakRow>()) {
      const std::optional<View> view = views_.find(row.view);
      if (view && processes_.contains(row.process))
        processes_.at(row.process).peaks.push_back({*view, row.time, row.bytes});
    }
  }

  void read_windows() {
    std::map<Owner, Window> windows;
    for (const auto& [id, row] : current_rows<WindowRow>()) {
      const auto process = static_cast<ProcessId>(id);
      if (ensure_owner(process)) windows[process] = {process, row.start, row.end};
    }
    for (auto& [id, row] : current_rows<WindowStackRow>()) {
      const auto window = windows.find(owner_in(row.owner));
      if (window != windows.end() && complete_stack(id, row, window->second.end)) {
        window->second.stacks.push_back(row.stack);
      }
    }
    for (auto& [process, window] : windows) {
      sort_by_size(window.stacks);
      now_.windows.push_back(std::move(window));
    }
  }

  void read_findings() {
    std::map<Id, FindingRow> findings = current_rows<FindingRow>();
    std::size_t copied = 0;
    for (const auto& [id, row] : current_rows<FindingStackRow>()) {
      const Frames& frames = *path(row.path);
      if (!findings.contains(row.finding) || (copied += frames.size()) > kMostCopiedFrames) continue;
      findings[row.finding].finding.stacks[row.role] = {frames, row.tid, row.time};
    }
    if (copied > kMostCopiedFrames) rows_.warn_of_damage(FindingStackRow::kTable);
    for (const auto& [id, row] : current_rows<FindingCallRow>()) {
      if (findings.contains(row.finding)) findings[row.finding].finding.recent_calls.push_back(row.call);
    }
    for (auto& [id, row] : findings) {
      row.finding.view = views_.find(row.view);
      row.finding.owner = owner_in(row.owner);
      row.finding.basis = value_named(kBases, row.basis);
      const std::optional<FindingKind> kind = value_named(kFindingKinds, row.kind);
      if (!kind) {
        rows_.warn_of_unknown("kind of finding", row.kind);
      } else if (ensure_owner(row.finding.owner)) {
        row.finding.kind = *kind;
        now_.findings.push_back(std::move(row.finding));
      }
    }
  }

  void read_warnings() {
    for (const auto& [id, row] : current_rows<WarningRow>()) {
      const auto process = row.process ? processes_.find(*row.process) : processes_.end();
      (process == processes_.end() ? now_.warnings : process->second.warnings).push_back(row.warning);
    }
    now_.warnings.insert(now_.warnings.end(), rows_.warnings().begin(), rows_.warnings().end());
  }

  StoredRows rows_;
  std::vector<Taken> taken_;
  Id last_ = 0;
  std::vector<Id> point_ids_;
  std::vector<History::Point> points_;
  std::unordered_map<Id, std::shared_ptr<const Frames>> paths_;
  std::shared_ptr<const Frames> no_frames_ = std::make_shared<Frames>();
  bool frames_missing_ = false;
  ViewCatalogue views_;
  std::map<ProcessId, Process> processes_;
  std::map<CgroupId, Cgroup> cgroups_;
  Snapshot now_;
};

}  // namespace
}  // namespace recording

Result<Moment> parse_moment(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (word == "end") return Moment{};
  if (word == "peak") return Moment{Moment::Kind::kPeak};
  if (const auto time = parse_duration(word)) return Moment{Moment::Kind::kTime, *time};
  return Error("'" + printable(text) + "' is not end, peak or a time such as 90s");
}

Result<Snapshot> read_recording(const std::string& path, const Moment& moment, const Focus& focus) {
  std::optional<Snapshot> snapshot = recording::Replay(LB_TRY(recording::StoredRows::open(path))).read(moment, focus);
  if (snapshot) return std::move(*snapshot);
  return Error(printable(path) + " holds no snapshot that can be read").with_hint("record it again");
}

}  // namespace livebytes
