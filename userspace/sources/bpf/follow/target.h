// One program in one process, from when it is first seen until it exits or execs.
#pragma once

#include "sources/bpf/follow/code_watch.h"
#include "sources/bpf/follow/expenses.h"
#include "sources/bpf/follow/target_code.h"

namespace livebytes {

class Target {
 public:
  struct Origin {
    ProcessId id{};
    int pid = 0;
    std::uint32_t slot = 0;
    std::string comm;
    bool held = false;                       // it waits for us before it runs new code
    bool dormant = false;                    // there is nothing of its own to trace until it execs
    bool forked = false;                     // it has its parent's blocks
    std::unique_ptr<Attachment> attachment;  // from before an exec
    Expenses expenses;
  };

  Target(TargetContext& context, Origin origin);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  [[nodiscard]] ProcessId id() const { return process_.id; }
  [[nodiscard]] int pid() const { return process_.pid; }
  [[nodiscard]] std::uint32_t slot() const { return slot_.index(); }
  [[nodiscard]] bool held() const { return held_; }
  [[nodiscard]] bool is_anchor(int tid) const { return attachment_ && attachment_->anchor().tid == tid; }

  // Set if its heap table has had every block, and still takes them or was frozen by the program itself.
  [[nodiscard]] std::optional<TableId> whole_heap_table() const;
  [[nodiscard]] bool is_frozen() const { return process_.frozen; }

  // From now on, neither it nor what it starts waits for us.
  void end_hold() { slot_.set_hold(held_ = false); }
  [[nodiscard]] const Expenses& expenses() const { return expenses_; }
  [[nodiscard]] bool has_stray_breakpoints() const { return expenses_.strays_until == Duration::max(); }

  // For a fork at `when`.
  Expenses provide_for_child(Duration when, bool shares_memory);
  void note_child_exec() { children_exec_ = true; }
  // For a child that it could not pay for, and that runs on with its breakpoints.
  void take_back_breakpoints();
  void note_strays_coming_off() { expenses_.strays_until = monotonic_now() + kTakingProbesOff; }
  // For a child, or a later descendant, that has ended.
  void inherit(const Expenses& child);
  void set_heir(int pid) { expenses_.heir = pid; }

  // `waiting` tells whether the thread that mapped the code is held until refresh has run.
  void note_new_code(bool waiting);
  // Catches up with code that no event has told of, if some is expected.
  void poll_code(Duration now);
  // Brings tables and probes up to date with the process's code.
  void refresh();

  void add_site(SiteFound site);
  void add_code_part(const lb_code_event& event, Bytes object) { code_.add_code_part(event, object, live_thread()); }

  // `ended` tells whether the anchor thread is gone already, rather than about to go.
  void replace_anchor(bool ended);

  // Reads its memory and CPU time. Returns whether it still runs.
  bool measure();
  // Reads its memory for the last time, as its interpreter is about to free most of it.
  void begin_shutdown();
  // Makes its tables keep what they hold now.
  void freeze() { slot_.freeze(); }
  // Takes off the probes that the budget does not pay for.
  void close_window();
  void close_object_window();
  // Marks its figures, if the probes have begun to sample more coarsely so as not to fill a kernel table.
  void note_coarsened();

  void finish(const Exit& exit, Moment when);
  // For an exec. Passes on its expenses, and its probes if the next program can use them.
  void give_way_to(Origin& successor, Moment when);

 private:
  enum class Life : std::uint8_t {
    kDormant,   // it borrows another's memory, or has not run its command yet
    kStarting,  // its tables are not open yet
    kTraced,
  };
  // Code that has been mapped, but not yet looked at.
  enum class NewCode : std::uint8_t { kNone, kHeld, kRunning };

  [[nodiscard]] int live_thread() const { return attachment_ ? attachment_->anchor().tid : pid(); }
  [[nodiscard]] bool is_probing() const { return expenses_.is_probing(); }
  [[nodiscard]] ViewSet affordable(ViewSet views) const;
  [[nodiscard]] ViewSet views_to_probe() const;

  void look_for_new_code();
  Status update_code(bool ran_unprobed);
  void attach_probes(bool ran_unprobed);
  void begin_tracing();
  void open_tables(const ViewSet& views);
  void note_seen_only_since(Duration time);
  [[nodiscard]] bool has_windowed_probes() const;
  void account(Moment moment, bool may_open_window);
  void account_at_end(Moment moment);
  void apply_budget();
  void open_window();
  void open_object_window();
  void thaw_if_it_lives_on();
  void note_sharers();
  void warn(Warning warning);
  void publish();

  TargetContext& context_;
  bool held_;
  Life life_;
  NewCode new_code_ = NewCode::kHeld;
  Process process_;
  ProcessSlot slot_;
  TargetCode code_;
  CodeWatch code_watch_;
  ProcessMeter process_meter_;
  Expenses expenses_;
  CostMeter cost_meter_;
  Duration window_began_{};  // once its probes were on
  Duration cost_before_window_{};
  Duration probes_off_at_{};
  std::optional<Duration> object_window_began_;
  Duration next_object_window_{};
  std::optional<Duration> finalised_at_;  // when its interpreter was first seen to have shut down
  bool children_exec_ = false;            // the last that it started did, which rids a child of its breakpoints
  std::unique_ptr<Attachment> attachment_;
  ViewSet probed_views_;
};

}  // namespace livebytes
