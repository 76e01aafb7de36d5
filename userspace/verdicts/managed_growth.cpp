#include "verdicts/managed_growth.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "model/finding_topics.h"
#include "verdicts/collections.h"
#include "verdicts/process_growth.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

using Figure = std::uint64_t ManagedLevels::*;

// Survivors and samples come and go by less than this.
constexpr double kLeastManagedGain = 2 << 20;
// Where it may be garbage. A heap whose old generation has been collected before is likelier to have much.
constexpr double kLeastGarbageGain = 16 << 20;
constexpr double kLeastGarbageGainAgain = 64 << 20;

std::vector<Sample> samples_of(const Course& course, Figure figure) {
  std::vector<Sample> samples = course.blank_samples();
  for (std::size_t index = 0; index < samples.size(); ++index)
    samples[index].bytes = static_cast<double>(levels_at(course, index).*figure);
  return samples;
}

double gain_since(const Course& course, std::size_t first, Figure figure) {
  return static_cast<double>(levels_at(course, course.size() - 1).*figure) -
         static_cast<double>(levels_at(course, first).*figure);
}

double heap_rate_since(const Course& course, std::size_t first) {
  return std::max(gain_since(course, first, &ManagedLevels::resident_bytes), 0.0) / course.seconds_since(first);
}

// Blocks that come and go are sampled afresh, so even a full cache's count of samples varies by its square root.
bool is_beyond_chance(const Line& line, std::size_t first, double gain, double sample_bytes) {
  constexpr double kFewestNewSamples = 6;
  constexpr double kDeviations = 5;
  const double resampled = std::min(2 * line.freed_bytes(), line.samples[first].bytes + line.live_bytes());
  return gain >= std::max(kFewestNewSamples * sample_bytes, kDeviations * std::sqrt(resampled * sample_bytes));
}

class ManagedJudge {
 public:
  explicit ManagedJudge(const Subject& subject)
      : subject_(subject), heap_(*subject.process->managed), runtime_(info_of(heap_.runtime)) {
    if (!heap_.counts_garbage) subject_.course = at_collections(subject.course);
  }

  std::vector<Finding> judge() && {
    // Go's records of its heap's objects are among its second part.
    const double for_records = heap_.runtime == Runtime::kGo ? 0.2 : 0;
    judge_heap();
    const auto side = growth_of(subject_.course, &ManagedLevels::side_bytes, kLeastManagedGain);
    if (side && side->per_second > for_records * heap_rate_since(subject_.course, side->first)) {
      findings_.push_back(unattributed(*side, runtime_.side_name, heap_.levels.side_bytes));
      findings_.back().message =
          fmt::format("the memory of {}'s {} keeps growing, by {}{}", runtime_.title, runtime_.side_words,
                      format_rate(side->per_second), tell_next_step(runtime_.side_next_step, *subject_.process));
    }
    return std::move(findings_);
  }

 private:
  [[nodiscard]] std::optional<Trend> growth_of(const Course& course, Figure figure, double least_gain) const {
    const std::vector<Sample> samples = samples_of(course, figure);
    if (samples.empty()) return std::nullopt;
    const double least = std::max(least_gain, least_unattributed_gain(samples.back().bytes));
    const auto trend = find_growth(samples, least);
    return trend || heap_.counts_garbage ? trend : find_sparse_growth(samples, least);
  }

  [[nodiscard]] Finding unattributed(const Trend& trend, std::string_view part, std::uint64_t bytes) const {
    return {.kind = FindingKind::kGrowth,
            .owner = subject_.owner,
            .basis = Basis::kUnattributed,
            .part = std::string(part),
            .share = 1,
            .bytes = bytes,
            .bytes_per_second = trend.per_second};
  }

  void judge_heap() {
    constexpr Figure kRetained = &ManagedLevels::retained_bytes;
    const Course& course = subject_.course;
    const auto trend = growth_of(course, kRetained, kLeastManagedGain);
    if (trend && has_outlasted_full_collections(*trend)) return tell_of_heap(*trend, true);
    if (heap_.runtime == Runtime::kGo) return;
    const auto in_troughs =
        heap_.counts_garbage ? std::nullopt : growth_of(at_full_collections(course), kRetained, kLeastManagedGain);
    if (in_troughs) return tell_of_heap(*in_troughs, true);
    const auto large =
        growth_of(course, kRetained, heap_.levels.full_collections == 0 ? kLeastGarbageGain : kLeastGarbageGainAgain);
    if (large && matters_as_garbage(*large)) tell_of_heap(*large, false);
  }

  void tell_of_heap(const Trend& trend, bool is_proven) {
    const double named = heap_.sample_bytes == 0 ? 0 : name_lines(trend);
    if (named > 0.5) return;
    Finding finding = unattributed(trend, kManagedHeapPart, heap_.levels.retained_bytes);
    finding.share = 1 - named;
    finding.bytes_per_second = trend.per_second * (1 - named);
    finding.message = fmt::format("{}'s heap keeps growing, by {}{}, {}{}", runtime_.title,
                                  named > 0 ? "a further " : "", format_rate(*finding.bytes_per_second),
                                  where_it_grows(is_proven), tell_next_step(next_step(), *subject_.process));
    findings_.push_back(std::move(finding));
  }

  [[nodiscard]] std::string_view where_it_grows(bool is_proven) const {
    if (is_proven) return "in what its collections leave";
    if (!heap_.counts_garbage)
      return "in what its young collections leave, of which some may be garbage that waits for a full one";
    return heap_.runtime == Runtime::kV8
               ? "in its old generation, where some may be garbage that waits for a full collection"
               : "in what it has in use, of which some may be garbage";
  }

  [[nodiscard]] bool has_outlasted_full_collections(const Trend& trend) const {
    // G1 counts two for each cycle, and frees the garbage only some time after them.
    constexpr std::uint32_t kFewest = 6;
    const Course& course = subject_.course;
    const std::uint32_t count =
        levels_at(course, course.size() - 1).full_collections - levels_at(course, trend.first).full_collections;
    return heap_.runtime == Runtime::kGo || (!heap_.counts_garbage && count >= kFewest);
  }

  // Old garbage piles up just as a leak does, until a full collection. Meanwhile it is worth telling of only if it
  // takes new pages, and is far beyond the level at which such a collection has come before.
  [[nodiscard]] bool matters_as_garbage(const Trend& trend) const {
    const Course& course = subject_.course;
    const ManagedLevels& now = levels_at(course, course.size() - 1);
    std::uint64_t collected_at = 0;
    for (std::size_t index = 0;
         index < course.size() && levels_at(course, index).full_collections != now.full_collections; ++index)
      collected_at = std::max(collected_at, levels_at(course, index).retained_bytes);
    const bool takes_pages =
        heap_.is_shared_memory || gain_since(course, trend.first, &ManagedLevels::resident_bytes) > trend.gain / 2;
    return takes_pages && (heap_.counts_garbage || now.retained_bytes > collected_at + collected_at / 2);
  }

  [[nodiscard]] std::string_view next_step() const {
    if (heap_.runtime != Runtime::kGo || heap_.sample_bytes != 0) return runtime_.next_step;
    return "No line is known, as it takes no heap samples: rebuild it with import _ \"net/http/pprof\", and the go "
           "view or go tool pprof will name one";
  }

  // Returns the share of the growth that they have.
  double name_lines(const Trend& trend) {
    constexpr double kLeastShare = 0.25;
    const double seconds = trend.gain / trend.per_second;
    const std::vector<Line> lines = lines_of(subject_, trend.first, [](View view) { return view == View::kGo; });
    std::vector<Culprit> culprits;
    for (const Line& line : lines) {
      const double rate = find_rise(Samples(line.samples).subspan(trend.first)).value_or(0);
      if (rate >= kLeastShare * trend.per_second &&
          is_beyond_chance(line, trend.first, rate * seconds, static_cast<double>(heap_.sample_bytes)))
        culprits.push_back({&line, trend.first, std::min(rate, trend.per_second), Basis::kMeasured});
    }
    std::ranges::stable_sort(culprits, std::greater(), &Culprit::per_second);
    double named = 0;
    for (Culprit& culprit : culprits) {
      culprit.share = std::min(culprit.per_second / trend.per_second, 1 - named);
      named += *culprit.share;
      if (culprit.line->hidden || *culprit.share < kLeastShare / 2) continue;
      Finding& finding = findings_.emplace_back(describe_culprit(subject_, culprit, std::nullopt));
      finding.part = kManagedHeapPart;
      finding.message += fmt::format("; that is {} of the growth in Go's heap", format_share(*culprit.share));
    }
    return named;
  }

  Subject subject_;
  const ManagedHeap& heap_;
  const RuntimeInfo& runtime_;
  std::vector<Finding> findings_;
};

}  // namespace

std::string tell_next_step(std::string_view advice, const Process& process) {
  return ". " + fmt::format(fmt::runtime(advice), process.pid);
}

std::vector<Finding> judge_managed_heap(const Subject& subject) { return ManagedJudge(subject).judge(); }

double collectors_overhead(const Subject& subject, std::size_t first) {
  const double most_share = subject.process->managed->runtime == Runtime::kGo ? 0.1 : 0.05;
  return most_share * heap_rate_since(subject.course, first);
}

}  // namespace livebytes
