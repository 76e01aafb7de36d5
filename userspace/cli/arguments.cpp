#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <deque>

namespace livebytes {
namespace {

// A command as CLI11 knows it. CLI11 only sorts the words; the flags' own readers make sense of them.
class Subcommand {
 public:
  Subcommand(CLI::App& app, const CommandInfo& info)
      : command_(info.make()), flags_(command_->flags()), parser_(app.add_subcommand(info.name, info.summary)) {
    if (info.takes_recordings) parser_->add_option("RECORDING", words_, "Made by trace -o FILE.db")->type_name("");
    parser_->footer(std::string("Example: ") + info.example);
    const Flag config = config_flag();
    parser_->add_option(config.name, config_, config.help)->type_name(config.value_name);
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

  Result<std::unique_ptr<CliCommand>> finish(const std::vector<std::string>& arguments,
                                             const std::vector<std::string>& after_dashes) {
    command_->arguments = arguments;
    command_->config_file = config_;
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

std::string command_names() {
  std::string names;
  for (const CommandInfo& info : kCommands) names += std::string(info.name) + ", ";
  return names + "or --help";
}

}  // namespace

Result<std::unique_ptr<CliCommand>> parse_arguments(std::vector<std::string> arguments) {
  const std::vector<std::string> given = arguments;
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  std::vector<std::string> after_dashes;
  if (const auto dashes = std::find(arguments.begin(), arguments.end(), "--"); dashes != arguments.end()) {
    after_dashes.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  CLI::App app(kSummary, "livebytes");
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
    if (app.get_subcommands().empty()) return Error(error.what()).with_hint("begin with " + command_names());
    const std::string name = app.get_subcommands().front()->get_name();
    return Error(error.what())
        .with_hint(std::string(name == "trace" ? "a pid goes after -p, and a command to trace after --; " : "") +
                   "see livebytes " + name + " --help");
  } catch (const CLI::ParseError& error) {
    return Error(error.what());
  }
  for (Subcommand& subcommand : subcommands) {
    if (subcommand.chosen()) return subcommand.finish(given, after_dashes);
  }
  return Error("no command given").with_hint("try livebytes trace -p PID, or see --help");
}

}  // namespace livebytes
