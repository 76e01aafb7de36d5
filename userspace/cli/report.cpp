// The report command: one moment of one or more recordings.
#include <algorithm>

#include "analysis/grouping.h"
#include "analysis/merge.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/recording_loader.h"
#include "exporters/sinks/file_sink.h"
#include "exporters/terminal/groups.h"
#include "exporters/terminal/summary.h"

namespace livebytes {
namespace {

class ReportCommand : public CliCommand {
 public:
  Flags flags() override {
    const auto read_moment = [this](const std::string& text) -> Status {
      moment_ = LB_TRY(parse_moment(text));
      return {};
    };
    const auto read_grouping = [this](const std::string& text) -> Status {
      std::vector<std::string_view> names(kGroupByNames.begin(), kGroupByNames.end());
      names.insert(names.end(), kObjectsByNames.begin(), kObjectsByNames.end());
      const std::size_t chosen = LB_TRY(choose(text, names));
      const bool is_for_objects = chosen >= kGroupByNames.size();
      by_ = is_for_objects ? GroupBy::kStack : static_cast<GroupBy>(chosen);
      objects_by_ =
          is_for_objects ? std::optional(static_cast<ObjectsBy>(chosen - kGroupByNames.size())) : std::nullopt;
      return {};
    };
    const FlagGroup report{
        "Report",
        {{"--at", "MOMENT", "end (the default), peak, or a time from the start", read_moment},
         {"--by", "KEY",
          "stack (the default), function, line, module, process or rank; for objects, holder, type or size",
          read_grouping},
         sort_flag(sorting_)}};
    return {report, loader_.flags(), loader_.name_flags(), outputs_.report_flags()};
  }

  Status check(const std::vector<std::string>& words, const std::vector<std::string>& after_dashes) override {
    paths_ = words;
    paths_.insert(paths_.end(), after_dashes.begin(), after_dashes.end());
    if (sorting_.by_count && by_ != GroupBy::kStack) return Error("--sort count is only for --by stack");
    if (paths_.empty()) return Error("no recording given").with_hint("make one with livebytes trace -o FILE.db");
    return {};
  }

  Result<int> run() override {
    LB_TRY(outputs_.check());
    std::vector<Snapshot> parts;
    parts.reserve(paths_.size());
    for (const std::string& path : paths_) parts.push_back(LB_TRY(loader_.read(path, moment_)));
    const Snapshot snapshot = merge_snapshots(std::move(parts));
    LB_TRY(loader_.check_found(snapshot));
    LB_TRY(print_report(LB_TRY(render(snapshot))));
    return outputs_.exit_status(snapshot, write_files(outputs_.files(), snapshot, loader_.exports(snapshot)));
  }

 private:
  [[nodiscard]] Result<std::string> render(const Snapshot& snapshot) const {
    TerminalOptions options = loader_.terminal();
    options.objects_by = objects_by_;
    options.by_count = sorting_.by_count;
    options.recordings = paths_;
    if (by_ == GroupBy::kStack) return render_report(snapshot, nullptr, options);
    const std::string groups = render_groups(snapshot, group_stacks(snapshot, by_), options);
    if (by_ != GroupBy::kRank) return groups;
    if (std::none_of(snapshot.processes.begin(), snapshot.processes.end(),
                     [](const Process& process) { return process.rank.has_value(); })) {
      return Error("no recorded process has a rank")
          .with_hint("ranks come from RANK in the environment; try --by process");
    }
    return render_odd_ranks(find_odd_ranks(snapshot), options) + groups;
  }

  std::vector<std::string> paths_;
  Moment moment_;
  GroupBy by_ = GroupBy::kStack;
  std::optional<ObjectsBy> objects_by_;
  TerminalOptions sorting_;
  RecordingLoader loader_;
  Outputs outputs_;
};

}  // namespace

std::unique_ptr<CliCommand> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace livebytes
