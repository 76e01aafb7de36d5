// The diff command: what changed between two recordings, or two moments of one.
#include "analysis/difference.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/recording_loader.h"
#include "exporters/files/formats.h"
#include "exporters/terminal/changes.h"
#include "recording/recorder.h"

namespace livebytes {
namespace {

struct DiffSide {
  std::string path;
  Moment moment;
};

// Decided by the word alone, never by which files exist.
Result<DiffSide> parse_side(const std::string& word) {
  const std::size_t at = word.rfind('@');
  if (at == std::string::npos || is_recording_path(word) || word.find('/', at) != std::string::npos)
    return DiffSide{word};
  const Moment moment = LB_TRY(parse_moment(word.substr(at + 1)));
  return DiffSide{word.substr(0, at), moment};
}

std::string title_of(const DiffSide& side, const Snapshot& snapshot) {
  return printable(base_name(side.path)) + " at " + format_duration(snapshot.elapsed);
}

class DiffCommand : public CliCommand {
 public:
  Flags flags() override {
    const FlagGroup outputs{
        "Outputs",
        {{"-o,--output", "FILE", "Write the difference as .json, .csv, .folded or .html",
          [this](const std::string& path) { return check_difference_format(outputs_.emplace_back(path)); }}}};
    return {loader_.flags(), loader_.name_flags(), outputs};
  }

  Status check(const std::vector<std::string>& words, const std::vector<std::string>& after_dashes) override {
    for (const auto* list : {&words, &after_dashes}) {
      for (const std::string& word : *list) sides_.push_back(LB_TRY(parse_side(word)));
    }
    if (sides_.size() == 2) return {};
    return Error("diff takes two recordings or moments").with_hint("try old.db new.db, or run.db@30s run.db@end");
  }

  Result<int> run() override {
    for (const std::string& path : outputs_) LB_TRY(check_writable(path));
    const Snapshot before = LB_TRY(loader_.read(sides_[0].path, sides_[0].moment));
    const Snapshot after = LB_TRY(loader_.read(sides_[1].path, sides_[1].moment));
    if (!loader_.check_found(before)) LB_TRY(loader_.check_found(after));
    Difference difference = compare_snapshots(before, after);
    difference.before_title = title_of(sides_[0], before);
    difference.after_title = title_of(sides_[1], after);
    LB_TRY(print_report(render_difference(difference, loader_.terminal())));
    int status = 0;
    for (const std::string& path : outputs_) {
      const Status written = write_difference(path, difference, loader_.exports(difference.snapshot));
      log_line(written ? "wrote " + path : written.error().text());
      if (!written) status = 1;
    }
    return status;
  }

 private:
  std::vector<DiffSide> sides_;
  std::vector<std::string> outputs_;
  RecordingLoader loader_;
};

}  // namespace

std::unique_ptr<CliCommand> make_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace livebytes
