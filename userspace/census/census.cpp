#include "census/census.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/units.h"
#include "census/arrow_buffers.h"
#include "census/corruption.h"
#include "census/motion.h"
#include "census/python_garbage.h"
#include "census/roots.h"
#include "census/rows.h"
#include "process/identity.h"
#include "process/memory_cgroup.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

constexpr int kMostPasses = 12;
// A buffer that is made and freed all the time can look lost in a pass by chance, and alone be worth a finding.
constexpr int kQuietPasses = 2, kQuietPassesIfLarge = 4;
// So that a thread which was preempted in the middle of something gets to run.
constexpr Duration kBetweenPasses = std::chrono::milliseconds(30);
// New blocks come mostly from where a heap grows.
constexpr std::uint64_t kRoomToGrow = 64 << 20;

// Half of what the machine, and livebytes's own cgroup, have left.
std::uint64_t default_census_memory() {
  constexpr std::uint64_t kWhereUnknown = 1 << 30;
  std::uint64_t left = read_available_memory().value_or(kWhereUnknown);
  const auto cgroups = CgroupFinder().find(read_cgroups(getpid()), getpid());
  if (cgroups && cgroups->limit)
    left = std::min(left,
                    cgroups->limit->limit_bytes - std::min(cgroups->limit->limit_bytes, cgroups->limit->usage_bytes));
  return left / 2;
}

class CensusTaker {
 public:
  CensusTaker(const CensusSubject& subject, const CensusOptions& options, CensusTrail& trail, CensusProgress& progress)
      : subject_(subject),
        options_(options),
        most_bytes_(options.most_bytes ? *options.most_bytes : default_census_memory()),
        progress_(progress),
        memory_(subject.image, progress),
        modules_(subject.image),
        allocators_(modules_, subject.list_blocks),
        paths_(trail.paths),
        kinds_(options.wants_names ? &modules_ : nullptr, paths_),
        late_(trail.late),
        suspects_(trail.suspects),
        holders_(trail.holders) {}

  Result<Census> take() {
    if (subject_.gap) census_.warnings.push_back(*subject_.gap);
    for (int quiet_passes = 0;; std::this_thread::sleep_for(kBetweenPasses)) {
      if (!LB_TRY(make_pass())) return take_totals();
      const bool is_quiet = narrow_suspects();
      LB_TRY(memory_.status());
      quiet_passes = is_quiet ? quiet_passes + 1 : 0;
      holders_.add_pass(graph_->blocks_by_path());
      if (motion_ != Motion::kMoving || progress_.pass == kMostPasses || options_.is_one_pass) break;
      if (!holders_.wants_another_pass() && are_suspects_settled(quiet_passes)) break;
      if (has_time_for_a_pass()) continue;
      if (!are_suspects_settled(quiet_passes)) drop_unconfirmed_suspects();
      break;
    }
    mark_unreached();
    return take_rows();
  }

 private:
  void begin_step(CensusProgress::Step step) {
    progress_.bytes = 0;
    progress_.step = step;
  }

  [[nodiscard]] std::uint64_t room() const {
    const std::uint64_t used =
        (index_ ? index_->bytes() : 0) + (graph_ ? graph_->bytes() : 0) + (suspects_ ? suspects_->bytes() : 0);
    return most_bytes_ - std::min(most_bytes_, used);
  }

  PythonBlocks* python_blocks() { return python_blocks_ ? &*python_blocks_ : nullptr; }

  Status begin_pass() {
    graph_.reset();
    python_blocks_.reset();
    if (python_) python_->objects.screen_types_with({});
    index_.reset();
    ++progress_.pass;
    begin_step(CensusProgress::Step::kFinding);
    began_ = monotonic_now();
    LB_TRY(memory_.refresh());
    modules_.refresh(memory_);
    // Without names, only malloc's blocks are asked about, and the pools can stay roots.
    if (progress_.pass == 1 && options_.wants_names) look_for_python();
    return {};
  }

  void look_for_python() {
    auto found = find_python(memory_, modules_);
    if (!found) return warn_of_unread_objects(found.error().message());
    python_ = found.take();
    if (python_) kinds_.read_objects_with(&python_->objects);
  }

  void warn_of_unread_objects(const std::string& why) {
    census_.warnings.push_back({"Python's objects are missing from the objects view, or have no types: " + why,
                                "those of a standard build of CPython 3.8 to 3.15 are read"});
  }

  // Returns false if it would take too much memory.
  Result<bool> make_pass() {
    const MotionWatch watch(subject_);
    LB_TRY(begin_pass());
    index_.emplace(room());
    heaps_ = allocators_.find(memory_, *index_, !subject_.cpu_time, python_ != nullptr);
    if (subject_.cpu_time) note_where_blocks_may_come();
    index_->number_blocks();
    if (index_->is_full()) return false;

    begin_step(CensusProgress::Step::kReading);
    memory_.forget_window();
    if (python_) {
      python_->objects.screen_types_with(test_for_types(*index_, modules_, heaps_.has_every_block));
      python_blocks_.emplace(*python_, memory_, *index_, heaps_.pools);
    }
    graph_ = Graph::read(memory_, *index_, kinds_, paths_, python_blocks(), room());
    if (!graph_) return false;
    columns_ = find_arrow_columns(memory_, *graph_, paths_);

    begin_step(CensusProgress::Step::kMarking);
    threads_ = threads_of(subject_, modules_);
    motion_ = watch.motion_given(threads_);
    mark_reached();
    if (watch.has_moved()) motion_ = Motion::kMoving;
    return true;
  }

  void note_where_blocks_may_come() {
    for (const AddressRange& range : heaps_.territory.ranges()) {
      if (modules_.at(range.start)) continue;
      const auto next = std::ranges::partition_point(memory_.mappings(),
                                                     [&](const Mapping& mapping) { return mapping.end <= range.end; });
      const auto taken =
          std::find_if(next, memory_.mappings().end(), [](const Mapping& mapping) { return mapping.readable; });
      const std::uint64_t limit = taken == memory_.mappings().end() ? kAddressLimit : std::max(taken->start, range.end);
      index_->note_heap({range.start, std::min(limit, range.end + kRoomToGrow)});
    }
  }

  void mark_reached() {
    for (const Heap& heap : heaps_.found) {
      for (const auto& [address, in_thread] : heap.cache_blocks) {
        const std::uint32_t block = index_->find(address).block;
        if (block == BlockIndex::kNone) continue;
        graph_->distrust(block,
                         motion_ == Motion::kSettled || (motion_ == Motion::kStill && waits_at(in_thread, threads_)));
        graph_->mark(block, paths_.root(RootClass::kOther, "[the allocator's caches]"));
      }
    }
    const std::vector<std::uint64_t> epoll_data =
        subject_.epoll_data ? subject_.epoll_data() : std::vector<std::uint64_t>();
    mark_from_roots({memory_, modules_, heaps_.territory, heaps_.pools, columns_, threads_, epoll_data,
                     motion_ == Motion::kMoving, options_.wants_names, python_blocks()},
                    *graph_, kinds_, paths_, late_);
  }

  // Why a block that no root reached may still be held, or nothing.
  [[nodiscard]] std::optional<Warning> doubt() const {
    const std::string effect = ", so no block is called unreachable";
    if (subject_.gap) return subject_.gap;
    if (memory_.met_swap()) return Warning{"some of its memory is swapped out and was left there" + effect};
    if (!memory_.too_large().ranges().empty()) return Warning{"it has a mapping too large to search" + effect};
    if (Suspects::bytes_for(*graph_) > room())
      return Warning{"confirming what is lost would take too much memory" + effect, "raise --max-memory"};
    return std::nullopt;
  }

  // Returns whether nearly all those of the pass before are still suspects.
  bool narrow_suspects() {
    const std::optional<Warning> doubted = doubt();
    if (doubted && (graph_->unmarked_count() != 0 || memory_.met_swap())) add_once(census_.warnings, *doubted);
    if (doubted) {
      suspects_.reset();
      return false;
    }
    const auto may_be_free = [&](std::uint64_t address, std::uint64_t size, std::uint64_t first_word) {
      return std::ranges::any_of(heaps_.found, [&](const Heap& heap) {
        return heap.doubtful_sizes.contains(size) || (motion_ == Motion::kStill && size <= kLargestSmallBlock &&
                                                      has_masked_link(address, first_word, heap.territory));
      });
    };
    Suspects now(memory_, *graph_, motion_ == Motion::kMoving || options_.trail, may_be_free);
    const bool is_quiet = suspects_ && motion_ == Motion::kMoving && now.confirm(std::move(*suspects_));
    suspects_ = std::move(now);
    return is_quiet;
  }

  [[nodiscard]] bool are_suspects_settled(int quiet_passes) const {
    if (!suspects_ || suspects_->empty() || quiet_passes >= kQuietPassesIfLarge) return true;
    return quiet_passes >= kQuietPasses && suspects_->bytes_of_largest_structure(*index_) < kLeastLostBytes;
  }

  [[nodiscard]] bool has_time_for_a_pass() const {
    const Duration now = monotonic_now();
    // The rows and the inference after it can take as long again.
    return now + 2 * (now - began_) < options_.deadline;
  }

  void drop_unconfirmed_suspects() {
    if (const std::uint64_t bytes = suspects_->bytes_of_blocks(*index_); bytes >= kLeastLostBytes) {
      census_.warnings.push_back(
          {fmt::format("there was no time to confirm that nothing points to {} of blocks; their reach is unknown",
                       format_bytes(bytes)),
           "livebytes inspect takes as many passes as that needs"});
    }
    suspects_.reset();
  }

  void mark_unreached() {
    std::vector<bool> is_lost(index_->count());
    if (suspects_) {
      if (!options_.is_one_pass || motion_ != Motion::kMoving) suspects_->vouch_for_all();
      suspects_->clear_unproven();
      const std::uint64_t bytes = suspects_->allow_for_registers(*index_, count_unseen_registers(threads_));
      if (bytes >= kLeastLostBytes) {
        census_.warnings.push_back(
            {fmt::format("nothing in memory points to {} of blocks, but a register may; their reach is unknown",
                         format_bytes(bytes)),
             "inspect --pause reads the registers, as does root on Linux 5.15 or later"});
      }
      is_lost = suspects_->blocks(index_->count());
      suspects_->reopen();
      if (!options_.trail) suspects_.reset();
    }
    graph_->mark_rest([&](std::uint32_t block) { return !is_lost[block]; }, paths_.root(RootClass::kUnknown, ""));
    if (python_blocks_) mark_slight_losses(*python_blocks_, *graph_, paths_);
    graph_->mark_rest([](std::uint32_t) { return true; }, paths_.root(RootClass::kLost, ""));
  }

  Result<Census> take_rows() {
    ObjectRows rows(paths_);
    BlockReach reach(began_);
    const PathId unsteady = paths_.unsteady_root();
    const std::vector<bool> takers = holders_.find_takers(paths_);
    const auto path_of = [&](std::uint32_t block) {
      const PathId path = graph_->path_of(block);
      const bool is_sudden =
          motion_ == Motion::kMoving && (options_.is_one_pass ? takers[path] : holders_.is_sudden(path));
      return is_sudden ? paths_.below(unsteady, paths_.last_kind(path)) : path;
    };
    index_->for_each_block([&](std::uint32_t block, std::uint64_t address, std::uint64_t size) {
      const PathId path = path_of(block);
      rows.add(path, size);
      if (options_.wants_reach_by_address) reach.add(address, size, paths_.reach_of(path));
    });
    for (const auto& [block, bytes] : columns_) rows.add(paths_.below(path_of(block), kinds_.buffer()), bytes);
    if (options_.wants_reach_by_address && heaps_.has_every_block)
      census_.reach = std::make_shared<BlockReach>(std::move(reach));
    const auto row_of = [&](std::uint32_t block, std::uint64_t size) { return rows.row_of(path_of(block), size); };
    return finish(rows,
                  {memory_, began_, {&*graph_, python_blocks(), heaps_.has_every_block, row_of, [&](std::size_t row) {
                                       return rows.trait_of(row);
                                     }}});
  }

  Result<Census> take_totals() {
    suspects_.reset();
    LB_TRY(begin_pass());
    Memory contents(subject_.image, progress_);
    LB_TRY(contents.refresh());
    ObjectRows rows(paths_);
    TotalsSink sink(contents, kinds_, paths_, rows);
    // What the finders have learnt would make them take cached blocks out twice.
    heaps_ = Allocators(modules_, subject_.list_blocks).find(memory_, sink, !subject_.cpu_time, python_ != nullptr);
    threads_ = threads_of(subject_, modules_);
    census_.warnings.push_back(
        {fmt::format("holders and reach are left out, as finding them would take more than {} of memory; the totals by "
                     "type and size are whole",
                     format_bytes(most_bytes_)),
         "raise --max-memory"});
    return finish(rows, {memory_, began_, {}});
  }

  Result<Census> finish(ObjectRows& rows, IndexedBlocks blocks) {
    census_.rows = rows.take();
    if (options_.examine && memory_.status()) options_.examine(census_.rows, blocks);
    // Reading a process that has just gone, or run exec, fails in ways that look like an empty heap.
    memory_.forget_window();
    memory_.state_of(memory_.mappings().front().start);
    LB_TRY(memory_.status());
    census_.read_at = began_;
    census_.stood_still = motion_ != Motion::kMoving;
    census_.allocator = heaps_.account;
    census_.pool_bytes = heaps_.pool_bytes;
    census_.lacks_an_allocator = !heaps_.has_every_block;
    census_.warnings.insert(census_.warnings.end(), heaps_.warnings.begin(), heaps_.warnings.end());
    // Where memory is missing, so are headers.
    if (!subject_.cpu_time && !subject_.gap && !memory_.met_swap()) {
      report_damage(heaps_, {threads_, subject_.crashed_thread, subject_.crashed_in_allocator}, modules_,
                    graph_ ? &*graph_ : nullptr, paths_, census_.findings, census_.warnings);
    }
    warn_of_unread_modules();
    if (python_blocks_ && python_blocks_->modules().empty()) {
      warn_of_unread_objects("none could be made out, as under -X dev or with PYTHONMALLOC set to debug or mimalloc");
    } else if (python_ && python_->objects.is_exhausted()) {
      warn_of_unread_objects("too many blocks only look like objects");
    }
    return std::move(census_);
  }

  void warn_of_unread_modules() {
    std::vector<const LoadedModule*> unread;
    for (const LoadedModule& module : modules_.all()) {
      if (module.trouble) unread.push_back(&module);
    }
    if (unread.empty() || !options_.wants_names) return;
    const std::string others = unread.size() == 1 ? "" : fmt::format(" and {} more files", unread.size() - 1);
    census_.warnings.push_back(warning_from(
        fmt::format("the names in {}{} are missing", unread.front()->first.path, others), *unread.front()->trouble));
  }

  const CensusSubject& subject_;
  const CensusOptions& options_;
  const std::uint64_t most_bytes_;
  CensusProgress& progress_;
  Memory memory_;
  Modules modules_;
  Allocators allocators_;
  Paths& paths_;
  Kinds kinds_;
  std::unique_ptr<PythonProcess> python_;
  Census census_;
  // The rest of the trail.
  std::vector<LatePointer>& late_;
  std::optional<Suspects>& suspects_;
  HolderHistory& holders_;
  // Of the last pass.
  Duration began_{};
  Heaps heaps_;
  std::optional<BlockIndex> index_;
  std::optional<PythonBlocks> python_blocks_;
  std::optional<Graph> graph_;
  ArrowColumns columns_;
  std::vector<ThreadState> threads_;
  Motion motion_ = Motion::kMoving;
};

}  // namespace

Result<Census> take_census(const CensusSubject& subject, const CensusOptions& options, CensusProgress& progress) {
  progress.pass = 0;
  const Duration began = monotonic_now();
  const Duration cpu_time = thread_cpu_time();
  CensusTrail own_trail;
  CensusTrail& trail = options.trail ? *options.trail : own_trail;
  if (!options.is_one_pass) trail = {};
  Census census = LB_TRY(CensusTaker(subject, options, trail, progress).take());
  trail.trim();
  census.passes = progress.pass;
  census.took = monotonic_now() - began;
  census.cpu_time = thread_cpu_time() - cpu_time;
  return census;
}

}  // namespace livebytes
