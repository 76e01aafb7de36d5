#include "verdicts/process_growth.h"

#include <algorithm>

#include "model/finding_topics.h"
#include "verdicts/managed_growth.h"
#include "verdicts/mapping_growth.h"
#include "verdicts/runtime_blocks.h"
#include "verdicts/stack_signs.h"
#include "verdicts/table_growth.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

// Less than this is within the error of the rates.
constexpr double kLeastUnexplainedShare = 0.35;
// Allocators and runtimes reserve it freely.
constexpr double kLeastUnattributedAddressSpace = 64 << 20;

// The kernel's figures for the process need not show these.
bool is_outside_rss(View view, bool on_device) { return on_device || view == View::kPinned || view == View::kKernel; }

bool measures_stacks(View view) { return view == View::kMapped || view == View::kMappings; }

// For threads that add so many bytes to a line of the heap or resident view: a block or a page for each.
double most_stack_space(const Line& line, double bytes) {
  const Stack& row = line.rows.front()->stack;
  const double each =
      static_cast<double>(row.allocated_bytes) / static_cast<double>(std::max<std::uint64_t>(row.allocated_count, 1));
  return bytes / std::max(each, 1.0) * 2 * kThreadStackBytes;
}

class GrowthJudge {
 public:
  explicit GrowthJudge(const Subject& subject) : subject_(subject), course_(subject.course) {}

  std::vector<Finding> judge(const Course* cgroup) && {
    const std::optional<ManagedHeap>& managed = subject_.process->managed;
    if (managed) findings_ = judge_managed_heap(subject_);
    const auto anonymous = growth_of(Level::kAnonymous);
    // A collector reserves address space freely.
    const auto address_space = managed ? std::nullopt : growth_of(Level::kAddressSpace);
    const auto shared = managed && managed->is_shared_memory ? std::nullopt : growth_of(Level::kShared);
    const bool untouched = address_space && is_mostly_untouched(*address_space);
    const double thread_stacks = untouched ? judge_thread_stacks(*address_space) : 0;
    const std::size_t before = findings_.size();
    // An idle thread's stack has few of its pages in use.
    if (anonymous)
      judge_total(*anonymous, managed ? collectors_overhead(subject_, anonymous->trend.first) : thread_stacks / 16);
    if (untouched && findings_.size() == before && thread_stacks < address_space->trend.per_second / 2)
      judge_total(*address_space, 0);
    if (shared && is_newly_charged(*shared, cgroup)) judge_total(*shared, 0);
    judge_tables();
    judge_mappings(subject_, findings_);
    if (managed) spare_the_runtime(subject_, findings_);
    if (managed) drop_side_effects();
    return std::move(findings_);
  }

 private:
  [[nodiscard]] std::optional<Growth> growth_of(Level level) const {
    const auto trend = find_growth(course_.lows(level), kLeastGain);
    return trend ? std::optional(Growth{level, *trend}) : std::nullopt;
  }

  // Native buffers have small objects in the managed heap, and the other way round.
  void drop_side_effects() {
    const auto rate_of = [](const Finding& finding) {
      return is_of_host_memory(finding) ? finding.bytes_per_second : std::nullopt;
    };
    double fastest = 0;
    for (const Finding& finding : findings_) fastest = std::max(fastest, rate_of(finding).value_or(0));
    std::erase_if(findings_, [&](const Finding& finding) { return rate_of(finding).value_or(fastest) < fastest / 10; });
  }

  [[nodiscard]] bool is_mostly_untouched(const Growth& address_space) const {
    const std::vector<Sample> lows = course_.lows(Level::kAnonymous);
    return lows.back().bytes - lows[address_space.trend.first].bytes < address_space.trend.gain / 4;
  }

  // A process's share also grows as it reads segments that are there already.
  [[nodiscard]] bool is_newly_charged(const Growth& shared, const Course* cgroup) const {
    if (cgroup == nullptr) return true;
    const auto trend =
        find_growth(cgroup->first(cgroup->count_until(course_.last_time())).lows(Level::kShared), kLeastGain);
    return trend && trend->per_second > shared.trend.per_second / 2;
  }

  void add(const Culprit& culprit, Finding finding) {
    if (named_.insert(culprit.line->name).second) findings_.push_back(std::move(finding));
  }

  // `excused` is the rate that another finding may account for.
  void judge_total(const Growth& growth, double excused) {
    const std::vector<Sample> lows = course_.lows(growth.level);
    const double least = std::max(least_unattributed_gain(lows.back().bytes),
                                  growth.level == Level::kAddressSpace ? kLeastUnattributedAddressSpace : 0);
    if (find_owners(growth, least, excused) || growth.trend.gain >= least) return;
    // It was too slight to tell without an owner, but may be plain over a longer span.
    if (const auto longer = find_growth(lows, least)) find_owners({growth.level, *longer}, least, excused);
  }

  // Returns whether there was anything to tell.
  bool find_owners(const Growth& growth, double least_unattributed, double excused) {
    const std::vector<Line> lines = lines_of(subject_, growth.trend.first);
    Attribution attribution = attribute(subject_, lines, growth);
    std::ranges::stable_sort(attribution.culprits, std::greater(), &Culprit::share);
    for (const Culprit& culprit : attribution.culprits) add(culprit, describe_culprit(subject_, culprit, growth.level));
    for (const InferredCulprit& culprit : attribution.inferred) {
      if (named_.insert(culprit.line.name).second)
        findings_.push_back(describe_inferred(subject_, culprit, growth.trend));
    }
    const double left = attribution.unexplained;
    const bool leaves_much = left >= kLeastUnexplainedShare && left * growth.trend.gain >= least_unattributed &&
                             left * growth.trend.per_second > excused;
    if (leaves_much) findings_.push_back(describe_unattributed(subject_, growth, attribution));
    return leaves_much || attribution.names_a_line();
  }

  // Only the views of mappings measure a thread's stack. But glibc also allocates a block for each, and touches its
  // top, so the others show who starts them. Returns the address space that they take each second.
  double judge_thread_stacks(const Growth& address_space) {
    const double total = address_space.trend.per_second;
    const std::vector<Line> lines = lines_of(subject_, address_space.trend.first);
    for (const View view : {View::kMapped, View::kMappings, View::kHeap, View::kResident}) {
      const std::vector<Culprit> starters = thread_starters(lines, view, address_space.trend.first);
      double sum = 0;
      for (const Culprit& starter : starters) sum += starter.per_second;
      if (sum == 0) continue;
      const double in_stacks =
          measures_stacks(view) ? sum : std::min(total, most_stack_space(*starters.front().line, sum));
      const bool have_ended = have_threads_ended(address_space.trend, in_stacks / total);
      for (Culprit starter : starters) {
        starter.per_second *= in_stacks / sum;
        starter.share = std::min(starter.per_second / total, 1.0);
        if (!starter.line->hidden && starter.share > 0.2)
          add(starter, describe_thread_stacks(subject_, starter, have_ended));
      }
      return in_stacks;
    }
    return 0;
  }

  [[nodiscard]] std::vector<Culprit> thread_starters(std::span<const Line> lines, View view, std::size_t first) const {
    if (view->pauses) first = std::max(first, course_.probed_from(subject_.process->seen_since));
    std::vector<Culprit> starters;
    for (const Line& line : lines) {
      const auto rate = line.view == view ? find_rise(Samples(line.samples).subspan(first)) : std::nullopt;
      if (rate && starts_a_thread(*line.leading_row(course_, first).frames))
        starters.push_back({&line, first, *rate, measures_stacks(view) ? Basis::kMeasured : Basis::kInferred});
    }
    return starters;
  }

  [[nodiscard]] bool have_threads_ended(const Trend& trend, double share_in_stacks) const {
    const double more_threads = course_.gain_since(trend.first, &History::OwnerSample::threads);
    return more_threads < share_in_stacks * trend.gain / kThreadStackBytes / 4;
  }

  void judge_tables() {
    const bool is_whole = has_whole_tables(*subject_.process) && findings_.empty();
    const auto wanted = [&](View view, bool outside_rss) {
      return outside_rss || (is_whole && (!view->counts_pages || view == View::kShared) && !view->from_census);
    };
    // Summing a large table by line is slow, and needless unless one of its rows has changed lately.
    const std::uint32_t lately = course_.point_at(course_.size() / 2);
    const bool has_changed = std::ranges::any_of(subject_.series, [&](const History::Series* series) {
      const Stack& row = series->stack;
      return !series->changes.empty() && series->changes.back().point > lately &&
             wanted(row.view, is_outside_rss(row.view, is_on_device(row)));
    });
    if (!has_changed) return;
    const std::vector<Line> lines = lines_of(subject_, 0);
    bool explains_a_device = false;
    for (const bool outside_rss : {true, false}) {
      const auto picks = [&](const Line& line) {
        return is_outside_rss(line.view, line.on_device) == outside_rss && wanted(line.view, outside_rss);
      };
      for (const Culprit& culprit : find_growing_lines(subject_, lines, picks)) {
        add(culprit, describe_culprit(subject_, culprit, std::nullopt));
        explains_a_device |= culprit.line->on_device;
      }
    }
    if (!explains_a_device) judge_device_total(lines);
  }

  void judge_device_total(std::span<const Line> lines) {
    Line all{.view = View::kDevice, .on_device = true};
    for (const Line& line : lines) {
      if (line.view == View::kDevice) all.rows.insert(all.rows.end(), line.rows.begin(), line.rows.end());
    }
    all.samples = course_.sum(all.rows);
    const auto trend = find_growth(all.samples, least_unattributed_gain(all.live_bytes()));
    if (trend && outweighs_frees(all, subject_, trend->gain) &&
        most_turnover_in(all, subject_, trend->first).value_or(0) <= kSlightTurnover)
      findings_.push_back(describe_unattributed_device(subject_, *trend));
  }

  const Subject& subject_;
  const Course& course_;
  std::set<std::string> named_;
  std::vector<Finding> findings_;
};

}  // namespace

double least_unattributed_gain(double level) { return std::max<double>(1 << 20, level / 1000); }

std::vector<Finding> judge_process_growth(const Subject& subject, const Course* cgroup) {
  Subject judged = subject;
  if (subject.process->managed) judged.course = subject.course.outside_managed_heap();
  if (judged.course.size() < kFewestSamples) return {};
  return GrowthJudge(judged).judge(cgroup);
}

}  // namespace livebytes
