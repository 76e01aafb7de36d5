#include "analysis/merge.h"

#include <algorithm>

namespace livebytes {
namespace {

class Merger {
 public:
  // The longest trace lends its points to all.
  explicit Merger(const Snapshot& longest) : whole_{.started = longest.started, .elapsed = longest.elapsed} {
    for (const History::Point& point : longest.history->points()) points_.push_back({point.time});
  }

  void add(Snapshot part) {
    owners_.clear();
    stack_ids_.clear();
    for (Process& process : part.processes) {
      process.id = renumbered(process.id);
      for (std::optional<CgroupId>* cgroup : {&process.cgroup, &process.limiting_cgroup})
        *cgroup = part.find_cgroup(*cgroup) ? std::optional(renumbered(cgroup->value())) : std::nullopt;
      whole_.processes.push_back(std::move(process));
    }
    for (Cgroup& cgroup : part.cgroups) {
      cgroup.id = renumbered(cgroup.id);
      whole_.cgroups.push_back(std::move(cgroup));
    }
    for (Stack& stack : part.stacks) whole_.stacks.push_back(renumbered(std::move(stack)));
    for (Finding& finding : part.findings) {
      finding.owner = renumbered(finding.owner);
      whole_.findings.push_back(std::move(finding));
    }
    for (Window& window : part.windows) {
      window.process = renumbered(window.process);
      for (Stack& stack : window.stacks) stack = renumbered(stack);
      whole_.windows.push_back(std::move(window));
    }
    add_history(*part.history);
    views_.insert(part.views.begin(), part.views.end());
    for (const Warning& warning : part.warnings) add_once(whole_.warnings, warning);
    for (const std::string& phrase : part.selection) add_once(whole_.selection, phrase);
    whole_.sample_bytes = std::max(whole_.sample_bytes, part.sample_bytes);
    whole_.too_short_to_judge |= part.too_short_to_judge;
    whole_.lost.blocks += part.lost.blocks;
    whole_.lost.stacks += part.lost.stacks;
    whole_.lost.events += part.lost.events;
  }

  Snapshot take() {
    whole_.views.assign(views_.begin(), views_.end());
    sort_by_size(whole_.stacks);
    std::ranges::sort(whole_.cgroups, {}, &Cgroup::id);
    for (History::Point& point : points_) std::ranges::sort(point.owners, {}, &History::OwnerSample::owner);
    whole_.history = std::make_shared<History>(std::move(points_), std::move(series_));
    return std::move(whole_);
  }

 private:
  template <typename OwnerId>
  OwnerId renumbered(OwnerId id) {
    const auto [entry, is_new] = owners_.try_emplace(id);
    if (is_new) entry->second = ++last_owner_;
    return OwnerId{entry->second};
  }

  Owner renumbered(Owner owner) {
    return std::visit([this](auto id) { return Owner(this->renumbered(id)); }, owner);
  }

  Stack renumbered(Stack stack) {
    const auto [entry, is_new] = stack_ids_.try_emplace(stack.id);
    if (is_new) entry->second = StackId{++last_stack_};
    stack.id = entry->second;
    stack.owner = renumbered(stack.owner);
    return stack;
  }

  void add_history(const History& history) {
    std::vector<std::uint32_t> places;
    for (const History::Point& point : history.points()) {
      std::uint32_t place = places.empty() ? 0 : places.back();
      while (place + 1 < points_.size() && points_[place].time < point.time) ++place;
      places.push_back(place);
    }
    for (std::size_t own = 0; own < places.size(); ++own) {
      const std::size_t end = own + 1 < places.size() ? places[own + 1] : points_.size();
      for (std::size_t place = places[own]; place < end; ++place) {
        for (History::OwnerSample sample : history.points()[own].owners) {
          sample.owner = renumbered(sample.owner);
          points_[place].owners.push_back(sample);
        }
      }
    }
    for (const auto& [id, series] : history.series()) {
      History::Series moved{renumbered(series.stack)};
      for (const History::Change& change : series.changes) moved.record(places[change.point], change.live_bytes);
      const StackId new_id = moved.stack.id;
      series_[new_id] = std::move(moved);
    }
  }

  Snapshot whole_;
  ViewSet views_;
  std::vector<History::Point> points_;
  std::unordered_map<StackId, History::Series> series_;
  std::unordered_map<Owner, std::uint32_t> owners_;
  std::unordered_map<StackId, StackId> stack_ids_;
  std::uint32_t last_owner_ = 0;
  std::uint64_t last_stack_ = 0;
};

}  // namespace

Snapshot merge_snapshots(std::vector<Snapshot> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  Merger merger(*std::max_element(parts.begin(), parts.end(),
                                  [](const Snapshot& a, const Snapshot& b) { return a.elapsed < b.elapsed; }));
  for (Snapshot& part : parts) merger.add(std::move(part));
  return merger.take();
}

}  // namespace livebytes
