#include "sources/census/census_source.h"

#include "inference/live_objects.h"
#include "process/procfs.h"
#include "sources/census/census_tables.h"
#include "sources/census/small_rows.h"

namespace livebytes {
namespace {

// The first report and the last wait this long for the censuses.
constexpr Duration kLongestWait = std::chrono::seconds(10);
constexpr Duration kWorthAWarning = std::chrono::seconds(2);
// Each window costs the tracer time too.
constexpr std::size_t kMostAimedAt = 8;

// An interpreter that is freeing everything keeps its last figures.
bool can_be_read(const Process& process) { return !process.exit && !process.frozen && process.rss_bytes != 0; }

BirthLister joined(const BirthLister& first, const BirthLister& second) {
  if (!first || !second) return first ? first : second;
  return [=](const std::function<void(const Birth&)>& visit) -> Status {
    LB_TRY(first(visit));
    return second(visit);
  };
}

bool has_losses(const Census& census) {
  std::uint64_t bytes = 0;
  for (const Stack& row : census.rows)
    bytes += !row.evidence && reach_of(row) == Reach::kUnreachable ? row.live_bytes : 0;
  return bytes >= kLeastLostBytes;
}

Duration own_cpu_time() { return read_cpu_time(getpid()).value_or(Duration()); }

}  // namespace

CensusSource::CensusSource(Options options, TracedBlocks& traced)
    : options_(std::move(options)), traced_(traced), allowance_(options_.cpu_share, monotonic_now(), own_cpu_time()) {}

ViewSet CensusSource::views() const {
  if (!options_.shows_objects) return {};
  return options_.infers ? ViewSet{View::kObjects, View::kInferred} : ViewSet{View::kObjects};
}

std::optional<ProcessId> CensusSource::next_due(Duration time, const CensusGaps& gaps) const {
  std::optional<ProcessId> next;
  double most = 0;
  for (const auto& [id, known] : known_) {
    if (!known.is_wanted || !can_be_read(known.process) || known.need.last >= time) continue;
    const double urgency = urgency_of(known.process, known.need, gaps, time);
    if (urgency > most) std::tie(next, most) = std::pair(id, urgency);
  }
  return next;
}

bool CensusSource::renew(Known& known) const {
  const Duration now = monotonic_now();
  if (!known.census || !known.census->stood_still || known.need.awaits_labels || known.need.has_growing_blocks ||
      read_cpu_time(known.process.pid) != known.cpu_time)
    return false;
  known.need.last = known.census->read_at = now;
  if (known.census->allocator) known.census->allocator->measured_at = now - options_.started;
  return true;
}

void CensusSource::begin(ProcessId id, bool is_one_pass, Duration deadline) {
  Known& known = known_.at(id);
  known.need = {.last = monotonic_now(),
                .anonymous_bytes = known.process.anonymous_bytes,
                .has_growing_blocks = known.need.has_growing_blocks,
                .rss_bytes = known.process.rss_bytes};
  known.cpu_time = read_cpu_time(known.process.pid);
  LiveCensusOptions options{{.most_bytes = options_.most_bytes,
                             .wants_reach_by_address = true,
                             .trail = &known.knowledge->trail,
                             .is_one_pass = is_one_pass,
                             .deadline = deadline}};
  options.read_registers = options_.read_registers;
  options.list_blocks = traced_.lister_for(id);
  const BirthLister objects = traced_.live_objects_of(id);
  const BirthLister live = options_.infers ? joined(traced_.live_births_of(id), objects) : BirthLister();
  options.examine = [=, knowledge = known.knowledge.get(), infers = options_.infers, least_age = options_.least_age,
                     pid = known.process.pid](std::vector<Stack>& rows, BlockLookup& blocks) {
    if (objects) knowledge->live_objects = std::make_shared<LiveObjects>(find_live_objects(objects, blocks, least_age));
    if (!infers) return;
    const auto status = read_status(find_live_thread(pid).value_or(pid));
    for (Stack& row : knowledge->inference.examine(rows, blocks, live, status ? status->anonymous_bytes : 0))
      rows.push_back(std::move(row));
  };
  running_for_ = id;
  running_ = std::make_unique<BackgroundCensus>(
      [options, pid = known.process.pid, kept = known.knowledge](CensusProgress& progress) {
        yield_to_targets();
        return take_live_census(pid, options, progress);
      });
}

void CensusSource::harvest() {
  if (!running_ || !running_->is_done()) return;
  Result<Census> census = running_->take();
  running_.reset();
  if (census) allowance_.note_census(census->cpu_time, monotonic_now());
  const auto found = known_.find(running_for_);
  if (found == known_.end() || !can_be_read(found->second.process)) return;
  Known& known = found->second;
  if (!census) {
    if (find_live_thread(known.process.pid)) known.trouble = warning_from("its heap cannot be read", census.error());
    return;
  }
  known.trouble.reset();
  const Aim aim = known.knowledge->inference.aim();
  known.sought = aim;
  known.need.has_growing_blocks = aim.is_growing;
  if (census->allocator) census->allocator->measured_at = known.need.last.value_or(Duration()) - options_.started;
  if (census->reach) traced_.note_reach(running_for_, std::move(census->reach));
  if (const std::shared_ptr<LiveObjects> objects = std::exchange(known.knowledge->live_objects, nullptr)) {
    objects->pool_bytes = census->pool_bytes;
    traced_.note_live_objects(running_for_, objects);
  }
  if (options_.is_service) fold_small_rows(census->rows);
  known.census = census.take();
  aim_windows();
}

void CensusSource::take_births() {
  for (auto& [id, known] : known_) {
    if (is_running_for(id)) continue;
    for (WindowBirths& window : traced_.take_births(id)) {
      known.need.awaits_labels |= !known.sought.empty() && !window.births.empty();
      known.knowledge->inference.add(std::move(window));
    }
  }
}

void CensusSource::aim_windows() {
  std::vector<const Known*> sought;
  for (const auto& [id, known] : known_) {
    if (!known.sought.empty() && can_be_read(known.process)) sought.push_back(&known);
  }
  std::ranges::sort(sought, std::greater(), [](const Known* known) {
    return std::tuple(known->process.mode == Mode::kWindows, known->need.has_growing_blocks, known->process.rss_bytes);
  });
  sought.resize(std::min(sought.size(), kMostAimedAt));
  std::map<ProcessId, Sought> aims;
  for (const Known* known : sought) aims[known->process.id] = known->sought;
  traced_.aim_windows(std::move(aims));
}

void CensusSource::catch_up(bool is_last) {
  const Duration due_before = monotonic_now();
  const Duration deadline = due_before + kLongestWait;
  while (monotonic_now() < deadline) {
    const auto next = next_due(due_before, {});
    if (!running_ && !next) return;
    take_births();
    if (!running_) {
      const std::optional<Census>& census = known_.at(*next).census;
      // A first one can end after its report, but a last one that overruns is wasted. Yet one that is cut short could
      // not confirm the losses of the one that it replaces.
      const bool may_be_cut_short = is_last && !(census && has_losses(*census));
      if (census && monotonic_now() + census->took / (may_be_cut_short ? census->passes : 1) > deadline) return;
      begin(*next, false, may_be_cut_short ? deadline : Duration::max());
    }
    const auto known = known_.find(running_for_);
    if (known == known_.end()) return;
    const Process& process = known->second.process;
    if (!running_->wait("the census of " + title_of(process), process.anonymous_bytes, options_.interrupt_fd, deadline))
      return;
    harvest();
  }
}

void CensusSource::maintain() {
  harvest();
  take_births();
  if (running_) return;
  const Duration now = monotonic_now();
  allowance_.account(now, own_cpu_time());
  if (!allowance_.allows_census()) return;
  while (const auto next = next_due(now, options_.gaps)) {
    if (!renew(known_.at(*next))) return begin(*next, true);
  }
}

void CensusSource::stop() {
  if (!options_.is_service) {
    traced_.wait_for_stacks();
    catch_up(true);
  }
  harvest();
  // The trace's table is about to freeze, and would then have blocks that have been freed.
  running_.reset();
}

void CensusSource::collect(SnapshotBuilder& builder) {
  std::erase_if(known_, [&](const auto& entry) { return !builder.processes().contains(entry.first); });
  for (const auto& [id, process] : builder.processes()) {
    Known& known = known_[id];
    known.process = process;
    known.is_wanted = options_.shows_objects || traced_.needs_live_objects(id);
  }
  if (!std::exchange(has_begun_, true)) options_.is_service ? maintain() : catch_up(false);
  harvest();
  for (const auto& [id, known] : known_) {
    Process& process = builder.processes().at(id);
    if (known.census && !options_.shows_objects) {
      std::ranges::copy(known.census->warnings, std::back_inserter(process.warnings));
    } else if (known.census) {
      add_census(*known.census, id, builder);
      process.census_at = std::max(known.census->read_at - options_.started, Duration());
    }
    if (known.trouble) process.warnings.push_back(*known.trouble);
    if (!known.census && is_running_for(id) && monotonic_now() - known.need.last.value_or(Duration()) > kWorthAWarning)
      process.warnings.push_back(
          {"its first census is not done, so the objects view lacks it", "livebytes inspect waits for one"});
  }
}

}  // namespace livebytes
