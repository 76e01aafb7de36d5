// Turns the kernel's reports of one process into findings, counting repeats rather than listing them.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "abi/events.h"
#include "model/snapshot.h"
#include "sources/bpf/count/block_search.h"
#include "sources/bpf/plan/functions.h"

namespace livebytes {

struct NamedStack {
  std::uint64_t hash = 0;          // unlike a site's id, it never comes to mean another stack
  const Frames* frames = nullptr;  // null if the site is not known
};

struct FindingContext {
  const Process& process;
  const std::vector<ProbedFunction>& functions;
  Duration started;
  std::function<NamedStack(std::uint32_t site)> stack_at;
  std::function<std::optional<NearbyBlock>(std::uint64_t address)> block_near;
};

class FindingLog {
 public:
  void add(const lb_finding_event& event, const FindingContext& context);
  // The thread's call of this function has worked, so its failure just before may have been none.
  void note_success(std::uint32_t tid, std::uint32_t function);
  // Lists the failures that have waited long enough for a second try.
  void confirm_failures(Duration now);

  // Gives them to the program that the process has run exec for. Their messages say which program they are of.
  void pass_to(ProcessId successor, const std::string& former_comm);
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  // Distinct ones beyond the limit.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  // Kind, function, code and stack.
  using Place = std::tuple<std::uint32_t, std::uint32_t, std::int64_t, std::uint64_t>;
  // A status that the runtime may yet answer by making a context and trying again.
  struct Unconfirmed {
    Place place;
    Finding finding;
    Duration time;
  };

  [[nodiscard]] bool has_room_for(FindingKind kind) const;
  void list(const Place& place, Finding finding, Duration time);
  void mark_last_as_first(Duration time);
  void settle_unconfirmed(const lb_finding_event& next, const FindingContext& context);

  std::vector<Finding> findings_;
  std::map<Place, std::size_t> places_;
  std::map<std::uint32_t, Unconfirmed> unconfirmed_;  // by thread
  std::size_t inherited_ = 0;                         // the first so many are of earlier programs
  std::uint64_t dropped_ = 0;
  Duration first_failure_time_ = Duration::max();
};

}  // namespace livebytes
