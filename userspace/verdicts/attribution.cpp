#include "verdicts/attribution.h"

#include <algorithm>
#include <cmath>

#include "verdicts/first_touch.h"
#include "verdicts/stack_signs.h"

namespace livebytes {
namespace {

constexpr double kFairShare = 0.1;
// In a table that began late, the error in each rate could pass for a small share.
constexpr double kFairShareIfLate = 0.2;

struct Rising {
  const Line* line;
  const Stack* row;
  std::size_t first;
  double per_second;
  double cost_per_second;  // with the allocator's overhead
};

double cost_of(const std::vector<Rising>& lines) {
  double cost = 0;
  for (const Rising& rising : lines) cost += rising.cost_per_second;
  return cost;
}

class Attributor {
 public:
  Attributor(const Subject& subject, const Growth& growth)
      : subject_(subject),
        process_(*subject.process),
        growth_(growth),
        total_(growth.trend.per_second),
        probed_from_(subject.course.probed_from(process_.seen_since)) {
    // A few steps have no exact rate over a span, but the total's is as far off as any line's.
    if (growth.trend.stepwise) scale_ = total_ / rise_of(growth.level).value_or(total_);
    if (growth.level == Level::kAnonymous) address_space_ = scale_ * rise_of(Level::kAddressSpace).value_or(0);
  }

  Attribution attribute(std::span<const Line> lines) && {
    std::vector<std::vector<Rising>> by_view;
    std::vector<Rising> touchers;
    for (const Line& line : lines) {
      const auto rising = rising_of(line);
      if (!rising) continue;
      if (line.view == View::kResident || line.view == View::kMapped) note_runtime(*rising);
      if (line.view == View::kResident) {
        // Under a collector, first touch means nothing.
        if (!process_.managed) touchers.push_back(*rising);
      } else if (!refills_a_pool(*rising->row, subject_.names)) {
        if (by_view.empty() || by_view.back().front().line->view != line.view) by_view.emplace_back();
        by_view.back().push_back(*rising);
      }
    }
    if (growth_.level == Level::kAnonymous) locate_pages(touchers);
    for (std::vector<Rising>& view : by_view) name_owners(std::move(view));
    if (growth_.level == Level::kAnonymous) {
      const HeapGrowth heap(subject_);
      name_inferred_lines(heap);
      name_first_touchers(touchers);
      find_unlabelled_blocks(heap);
    }
    result_.obstacle = obstacle();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::optional<double> rise_of(Level level) const {
    const std::vector<Sample> lows = subject_.course.lows(level);
    return find_rise(Samples(lows).subspan(growth_.trend.first));
  }

  [[nodiscard]] bool can_show_it(View view) const {
    if (growth_.level != Level::kShared)
      return !view->outside_rss && (growth_.level != Level::kAddressSpace || !view->counts_pages);
    return view == View::kPinned || view == (process_.views.contains(View::kShared) ? View::kShared : View::kMapped);
  }

  [[nodiscard]] std::optional<Rising> rising_of(const Line& line) const {
    if (line.on_device || !can_show_it(line.view)) return std::nullopt;
    const std::size_t first = std::max(growth_.trend.first, line.view->pauses ? probed_from_ : 0);
    const auto rate = find_rise(Samples(line.samples).subspan(first));
    if (!rate) return std::nullopt;
    const Stack& row = line.leading_row(subject_.course, first);
    if (starts_a_thread(*row.frames)) return std::nullopt;
    return Rising{&line, &row, first, scale_ * *rate, scale_ * *rate * line.cost_per_byte()};
  }

  void note_runtime(const Rising& rising) {
    if (is_python_arena(*rising.row)) arenas_[rising.line->view] += rising.per_second;
    if (result_.runtime.empty() && !process_.managed) result_.runtime = collecting_runtime_of(*rising.row->frames);
  }

  // Who first touches most new pages, and whether they lie in new address space, tell whether they are the heap's.
  void locate_pages(const std::vector<Rising>& touchers) {
    if (touchers.empty() || !process_.heap_probed) return;
    const std::set<std::string> places = places_that_allocate(subject_, kLeastGain);
    double by_heap_users = 0;
    for (const Rising& rising : touchers) {
      if (!is_python_arena(*rising.row) && places.contains(*subject_.named(*rising.row).place))
        by_heap_users += rising.per_second;
    }
    const bool touchers_use_heap = by_heap_users > cost_of(touchers) / 2;
    is_in_heap_ = touchers_use_heap && address_space_ > total_ / 2 && result_.runtime.empty();
    pages_are_elsewhere_ = !touchers_use_heap && is_in_old_space();
  }

  // An older recording does not tell the address space.
  [[nodiscard]] bool is_in_old_space() const { return process_.writable_bytes != 0 && address_space_ < total_ / 2; }

  [[nodiscard]] double small_objects() const {
    double most = 0;
    for (const auto& [view, per_second] : arenas_) most = std::max(most, per_second);
    return std::min(most, total_);
  }

  [[nodiscard]] double gain_of(const Rising& rising) const {
    return rising.cost_per_second * subject_.course.seconds_since(rising.first);
  }

  // A table that began late also rises as new blocks replace old ones. That makes its lines add up to more than `room`,
  // and each may be no more than turnover by as much as they do. Returns that excess, or nothing if none can be named.
  std::optional<double> discount_turnover(std::vector<Rising>& lines, double room) {
    const bool had_turnover =
        std::erase_if(lines, [&](const Rising& line) { return line.cost_per_second > 2 * room; }) != 0;
    const double sum = cost_of(lines);
    has_turnover_ |= had_turnover || sum > 1.25 * room;
    if (had_turnover && std::abs(sum - room) > room / 4) return std::nullopt;
    // If most of the growth is elsewhere, nothing says that these lines are any of it. But leaked blocks also pin the
    // gaps between them, which can take more of the heap than they do.
    if (sum < (is_in_heap_ ? kFairShareIfLate : 0.6) * room * result_.unexplained) return std::nullopt;
    return std::max(sum - room, 0.0);
  }

  // What one view's lines are measured against.
  struct Yardstick {
    double whole = 0;  // the rate that shares are of
    double room = 0;   // the part of it that the view can hold
    bool may_be_turnover = false;
  };

  [[nodiscard]] Yardstick yardstick_for(const std::vector<Rising>& lines) const {
    const View view = lines.front().line->view;
    const double sum = cost_of(lines);
    // Blocks that nothing has touched yet show only as address space.
    const bool is_untouched = sum > 1.5 * total_ && std::abs(sum - address_space_) < address_space_ / 3;
    const double whole = is_untouched ? address_space_ : total_;
    const auto may_be_turnover = [&](const Rising& rising) {
      return rising.cost_per_second >= kFairShare * whole &&
             most_turnover_in(*rising.line, subject_, rising.first).value_or(1) > kSlightTurnover;
    };
    return {whole, whole - (view == View::kPython || view == View::kPool ? 0 : small_objects()),
            std::ranges::any_of(lines, may_be_turnover)};
  }

  // A sawtooth that passes for a rise would hardly have the very rate that is left to explain. Address space is no such
  // witness, as an allocator keeps the most that it has ever needed.
  [[nodiscard]] bool has_witness(const Rising& rising, const Yardstick& yardstick) const {
    const double left = std::min(yardstick.room, yardstick.whole * result_.unexplained);
    return growth_.level != Level::kAddressSpace && std::abs(rising.cost_per_second - left) < left / 2;
  }

  void name_owners(std::vector<Rising> lines) {
    const Yardstick yardstick = yardstick_for(lines);
    const auto [whole, room, may_be_turnover] = yardstick;
    // Pages that fill old address space, away from the code that uses the heap, are not these blocks'.
    if (may_be_turnover && pages_are_elsewhere_) return;
    in_blocks_ = std::max(in_blocks_, cost_of(lines) / whole);
    const auto excess = may_be_turnover ? discount_turnover(lines, room) : 0;
    if (!excess) return;

    double hidden = 0;
    for (const Rising& rising : lines) hidden += rising.line->hidden ? rising.cost_per_second : 0;
    const double least = may_be_turnover ? kFairShareIfLate * whole : kFairShare * (whole - hidden);
    const auto frees_little = [&](const Rising& rising) {
      return outweighs_frees(*rising.line, subject_, gain_of(rising));
    };
    std::ranges::stable_sort(lines, std::greater(), &Rising::cost_per_second);
    std::stable_partition(lines.begin(), lines.end(), frees_little);
    for (const Rising& rising : lines) {
      const double certain = rising.cost_per_second - *excess;
      if (rising.line->hidden || certain <= 0 || certain < least || gain_of(rising) < kLeastGain) continue;
      if (!frees_little(rising) && !has_witness(rising, yardstick)) continue;
      // An array that doubles has no rate of its own, but is filled at the total's.
      const bool is_even = find_steady_rise(Samples(rising.line->samples).subspan(rising.first)).has_value();
      double per_second = is_even ? rising.per_second : std::min(rising.per_second, total_);
      // What a line gains beyond the view's room only replaces older blocks.
      if (*excess > room / 4) per_second = std::min(per_second, room);
      add({rising.line, rising.first, per_second, may_be_turnover ? Basis::kInferred : Basis::kMeasured},
          certain / whole, least / whole);
    }
  }

  // Views overlap, so a line is named once, and those of a later view share only what is left.
  void add(Culprit culprit, double share, double least_share) {
    const auto known =
        std::ranges::find(result_.culprits, culprit.line->name, [](const Culprit& other) { return other.line->name; });
    const bool is_new = known == result_.culprits.end();
    const double had = is_new ? 0 : known->share.value_or(0);
    const double added = std::clamp(share - had, 0.0, result_.unexplained);
    if (is_new && added < least_share) return;
    result_.unexplained -= added;
    (is_new ? result_.culprits.emplace_back(culprit) : *known).share = had + added;
  }

  [[nodiscard]] std::set<std::string> named_lines() const {
    std::set<std::string> names;
    for (const Culprit& culprit : result_.culprits) names.insert(culprit.line->name);
    for (const InferredCulprit& culprit : result_.inferred) names.insert(culprit.line.name);
    return names;
  }

  void name_inferred_lines(const HeapGrowth& heap) {
    // Blocks that grow faster than the process are filling free memory, or only change their holder.
    if (heap.per_second() > 1.5 * total_) return;
    const std::set<std::string> measured = named_lines();
    const double seconds = growth_.trend.gain / total_;
    for (const InferredLine& line : heap.lines()) {
      const double share = std::min(line.per_second / std::max(total_, heap.per_second()), result_.unexplained);
      if (line.hidden || measured.contains(line.name) || share < kFairShare || line.per_second * seconds < kLeastGain)
        continue;
      result_.unexplained -= share;
      result_.inferred.push_back({line, share});
    }
  }

  void find_unlabelled_blocks(const HeapGrowth& heap) {
    const GrowingBlocks blocks = heap.holder_beside(named_lines());
    const double left = result_.unexplained * total_;
    if (std::abs(blocks.per_second - left) < left / 2) result_.blocks = blocks.row;
  }

  void name_first_touchers(const std::vector<Rising>& touchers) {
    constexpr double kLeastShare = 0.3;
    const bool in_windows = process_.mode == Mode::kWindows;
    if (!process_.heap_probed || !result_.runtime.empty() || (!in_windows && in_blocks_ > 0.5)) return;
    // Touchers are sampled, and the other views are exact.
    if (result_.unexplained < 0.5) return;
    for (const Rising& rising : touchers) {
      const double share = rising.per_second / total_;
      if (share < kLeastShare || rising.line->hidden || !result_.inferred.empty() ||
          !can_own_pages(*rising.row, subject_.names))
        continue;
      Culprit culprit{rising.line, rising.first, std::min(rising.per_second, total_), Basis::kInferred};
      if (in_windows && share > 0.6) culprit.lasting = lasting_line_of(subject_, *rising.row, total_);
      const bool in_old_space = is_in_old_space() && !may_be_an_old_arena(*rising.row, rising.line->live_bytes());
      if (in_windows ? culprit.lasting.has_value()
                     : fills_its_own_memory(subject_, *rising.row, gain_of(rising), in_old_space))
        add(culprit, share, kLeastShare);
    }
  }

  [[nodiscard]] Obstacle obstacle() const {
    if (small_objects() > result_.unexplained * total_ / 2 && !process_.views.contains(View::kPython))
      return Obstacle::kSmallObjects;
    if (!result_.runtime.empty() && in_blocks_ < 0.5) return Obstacle::kRuntime;
    if (result_.blocks && in_blocks_ < 0.5) return Obstacle::kUnlabelled;
    if (!process_.heap_probed) return Obstacle::kNoTable;
    if (probed_from_ + 3 >= subject_.course.size()) return Obstacle::kWindows;
    if (has_turnover_) return Obstacle::kTurnover;
    return in_blocks_ - (1 - result_.unexplained) > result_.unexplained / 2 ? Obstacle::kSpread
           : is_in_heap_                                                    ? Obstacle::kBetweenBlocks
                                                                            : Obstacle::kOutsideBlocks;
  }

  const Subject& subject_;
  const Process& process_;
  const Growth& growth_;
  const double total_;  // this and the other rates are in bytes a second
  const std::size_t probed_from_;
  double scale_ = 1;
  double address_space_ = 0;
  std::map<View, double> arenas_;
  double in_blocks_ = 0;  // the share that the rising lines of any one view add up to
  bool has_turnover_ = false;
  bool is_in_heap_ = false;
  bool pages_are_elsewhere_ = false;
  Attribution result_;
};

}  // namespace

Attribution attribute(const Subject& subject, std::span<const Line> lines, const Growth& growth) {
  return Attributor(subject, growth).attribute(lines);
}

}  // namespace livebytes
