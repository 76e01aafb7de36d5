#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <deque>

namespace livebytes {
namespace {

struct CommandInfo {
  const char* name;
  const char* summary;
  const char* words;  // what its words that are no flags mean, if it takes any
  std::unique_ptr<CliCommand> (*make)();
};

constexpr std::array kCommands{
    CommandInfo{"trace", "Trace processes, and report live bytes by stack", nullptr, make_trace_command},
    CommandInfo{"serve", "Keep tracing within a budget, and answer over HTTP", nullptr, make_serve_command},
    CommandInfo{"report", "Show a moment of one or more recordings, with verdicts", "RECORDING", make_report_command},
    CommandInfo{"diff", "Compare two recordings, each FILE or FILE@MOMENT", "BEFORE_AND_AFTER", make_diff_command},
    CommandInfo{"doctor", "Show what this machine allows, and what would be probed", nullptr, make_doctor_command},
};

// A command as CLI11 knows it. CLI11 only sorts the words; the flags' own readers make sense of them.
class Subcommand {
 public:
  Subcommand(CLI::App& app, const CommandInfo& info)
      : command_(info.make()), flags_(command_->flags()), parser_(app.add_subcommand(info.name, info.summary)) {
    if (info.words) parser_->add_option(info.words, words_)->type_name("");
    parser_->add_option("--config", config_, "Read flags from this file, one 'flag = value' a line")->type_name("FILE");
    for (const FlagGroup& group : flags_) {
      for (const Flag& flag : group.flags) {
        CLI::Option* option = flag.value_name.empty()
                                  ? parser_->add_flag(flag.name, flag.help)
                                  : parser_->add_option(flag.name, flag.help)->type_name(flag.value_name);
        if (flag.name == "--disable") option->envname("LIVEBYTES_DISABLE");
        options_.emplace_back(&flag, option->take_all()->group(group.title));
      }
    }
  }

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }

  Result<std::unique_ptr<CliCommand>> finish(const std::vector<std::string>& after_dashes) {
    if (!config_.empty()) LB_TRY(read_config_file(config_, flags_));
    for (const auto& [flag, option] : options_) {
      for (const std::string& value : option->results()) {
        const Status read = flag->read(value);
        if (!read) return read.error().with_context(flag->name.substr(0, flag->name.find(',')));
      }
    }
    LB_TRY(command_->check(words_, after_dashes));
    return std::move(command_);
  }

 private:
  std::unique_ptr<CliCommand> command_;
  Flags flags_;
  CLI::App* parser_;
  std::vector<std::pair<const Flag*, const CLI::Option*>> options_;
  std::vector<std::string> words_;
  std::string config_;
};

}  // namespace

Result<std::unique_ptr<CliCommand>> parse_arguments(std::vector<std::string> arguments) {
  std::vector<std::string> after_dashes;
  if (const auto dashes = std::find(arguments.begin(), arguments.end(), "--"); dashes != arguments.end()) {
    after_dashes.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  CLI::App app("Shows which code holds a process's memory, from outside the process.", "livebytes");
  app.set_version_flag("--version", "livebytes " LIVEBYTES_VERSION);
  app.require_subcommand(0, 1);
  std::deque<Subcommand> subcommands;
  for (const CommandInfo& info : kCommands) subcommands.emplace_back(app, info);
  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::unique_ptr<CliCommand>();
  } catch (const CLI::ExtrasError& error) {
    return Error(error.what()).with_hint("see --help; a command to trace goes after --");
  } catch (const CLI::ParseError& error) {
    return Error(error.what());
  }
  for (Subcommand& subcommand : subcommands) {
    if (subcommand.chosen()) return subcommand.finish(after_dashes);
  }
  return Error("no command given").with_hint("try livebytes trace -p PID, or see --help");
}

}  // namespace livebytes
