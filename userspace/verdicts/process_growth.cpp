#include "verdicts/process_growth.h"

#include <algorithm>

#include "verdicts/causes.h"
#include "verdicts/table_growth.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

// Less than this is within the error of the rates.
constexpr double kLeastUnexplainedShare = 0.35;
// Allocators and runtimes reserve it freely.
constexpr double kLeastUnattributedAddressSpace = 64 << 20;

// The kernel's figures for the process need not show these.
bool is_outside_rss(const Line& line) { return line.on_device || line.view == View::kPinned; }

class GrowthJudge {
 public:
  explicit GrowthJudge(const Subject& subject) : subject_(subject), course_(subject.course) {}

  std::vector<Finding> judge(const Course* cgroup) && {
    const auto anonymous = growth_of(Level::kAnonymous);
    const auto address_space = growth_of(Level::kAddressSpace);
    const auto shared = growth_of(Level::kShared);
    const double thread_stacks = address_space ? judge_thread_stacks(*address_space, anonymous) : 0;
    // An idle thread's stack has few of its pages in use.
    if (anonymous) judge_total(*anonymous, thread_stacks / 16);
    const bool untouched =
        address_space && (!anonymous || address_space->trend.per_second > 4 * anonymous->trend.per_second);
    if (untouched && findings_.empty()) judge_total(*address_space, 0);
    if (shared && is_newly_charged(*shared, cgroup)) judge_total(*shared, 0);
    judge_tables();
    return std::move(findings_);
  }

 private:
  [[nodiscard]] std::optional<Growth> growth_of(Level level) const {
    const auto trend = find_growth(course_.lows(level), kLeastGain);
    return trend ? std::optional(Growth{level, *trend}) : std::nullopt;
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
    const double left = attribution.unexplained;
    const bool leaves_much = left >= kLeastUnexplainedShare && left * growth.trend.gain >= least_unattributed &&
                             left * growth.trend.per_second > excused;
    if (leaves_much) findings_.push_back(describe_unattributed(subject_, growth, attribution));
    return leaves_much || !attribution.culprits.empty();
  }

  // Only the mapped view measures a thread's stack. But glibc also allocates a block for each, and touches its top, so
  // the other views show who starts them. Returns the address space that they take each second.
  double judge_thread_stacks(const Growth& address_space, const std::optional<Growth>& anonymous) {
    const double total = address_space.trend.per_second;
    if (anonymous && total < 8 * anonymous->trend.per_second) return 0;
    const std::vector<Line> lines = lines_of(subject_, address_space.trend.first);
    for (const View view : {View::kMapped, View::kHeap, View::kResident}) {
      const std::vector<Culprit> starters = thread_starters(lines, view, address_space.trend.first);
      double sum = 0;
      for (const Culprit& starter : starters) sum += starter.per_second;
      if (sum == 0) continue;
      const double in_stacks = view == View::kMapped ? sum : total;
      for (Culprit starter : starters) {
        starter.per_second *= in_stacks / sum;
        starter.share = std::min(starter.per_second / total, 1.0);
        if (!starter.line->hidden && starter.share > 0.2)
          add(starter, describe_thread_stacks(subject_, starter, have_threads_ended(address_space)));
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
        starters.push_back({&line, first, *rate, view == View::kMapped ? Basis::kMeasured : Basis::kInferred});
    }
    return starters;
  }

  [[nodiscard]] bool have_threads_ended(const Growth& address_space) const {
    constexpr double kUsualStack = 8 << 20;
    const double more_threads = static_cast<double>(course_.at(course_.size() - 1).threads) -
                                static_cast<double>(course_.at(address_space.trend.first).threads);
    return more_threads < address_space.trend.gain / kUsualStack / 2;
  }

  void judge_tables() {
    const bool is_whole = has_whole_tables(*subject_.process) && findings_.empty();
    const auto wanted = [&](View view, bool outside_rss) { return outside_rss || (is_whole && !view->counts_pages); };
    // Summing a large table by line is slow, and needless unless one of its rows has changed lately.
    const std::uint32_t lately = course_.point_at(course_.size() / 2);
    const bool has_changed = std::ranges::any_of(subject_.series, [&](const History::Series* series) {
      const Stack& row = series->stack;
      return !series->changes.empty() && series->changes.back().point > lately &&
             wanted(row.view, row.view->on_device || row.view == View::kPinned || !device_of(row).empty());
    });
    if (!has_changed) return;
    const std::vector<Line> lines = lines_of(subject_, 0);
    bool explains_a_device = false;
    for (const bool outside_rss : {true, false}) {
      const auto picks = [&](const Line& line) {
        return is_outside_rss(line) == outside_rss && wanted(line.view, outside_rss);
      };
      for (const Culprit& culprit : find_growing_lines(subject_, lines, picks)) {
        add(culprit, describe_culprit(subject_, culprit, std::nullopt));
        explains_a_device |= culprit.line->on_device;
      }
    }
    if (!explains_a_device) judge_device_total(lines);
  }

  void judge_device_total(std::span<const Line> lines) {
    Line all{.view = View::kDevice};
    for (const Line& line : lines) {
      if (line.view == View::kDevice) all.rows.insert(all.rows.end(), line.rows.begin(), line.rows.end());
    }
    all.samples = course_.sum(all.rows);
    const auto trend = find_growth(all.samples, least_unattributed_gain(all.live_bytes()));
    if (trend && outweighs_frees(all, subject_, trend->gain))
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
  if (subject.course.size() < kFewestSamples) return {};
  return GrowthJudge(subject).judge(cgroup);
}

}  // namespace livebytes
