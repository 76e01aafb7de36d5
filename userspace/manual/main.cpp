// Run by the build: writes the man page, the shell completions and docs/flags.md from the commands' own flags.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "analysis/grouping.h"
#include "cli/command.h"
#include "model/finding_kind.h"

namespace livebytes {
namespace {

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Their readers must not be called.
Flags groups_of(const CommandInfo& command) {
  Flags groups = command.make()->flags();
  groups.push_back({"General", {config_flag(), {"-h,--help", "", "List the flags"}}});
  return groups;
}

std::vector<Flag> flags_of(const CommandInfo& command) {
  std::vector<Flag> flags;
  for (const FlagGroup& group : groups_of(command)) flags.insert(flags.end(), group.flags.begin(), group.flags.end());
  return flags;
}

std::string usage_of(const Flag& flag) {
  return replaced(flag.name, ",", ", ") + (flag.value_name.empty() ? "" : " " + flag.value_name);
}

std::string markdown() {
  std::string text =
      "# Flags\n\n<!-- The build writes this page, from the flags in userspace/cli. -->\n\n"
      "[Usage](usage.md) explains them, and how to write sizes and times.\n";
  for (const CommandInfo& command : kCommands) {
    text += fmt::format("\n## {0}\n\n{1}.\n\n```\nlivebytes {0} {2}\n```\n\n| Flag | Does |\n|---|---|\n", command.name,
                        command.summary, command.arguments);
    for (const Flag& flag : flags_of(command)) text += fmt::format("| `{}` | {} |\n", usage_of(flag), flag.help);
  }
  return text;
}

std::string man_page() {
  const auto roff = [](const std::string& text) { return replaced(replaced(text, "-", "\\-"), "'", "\\(aq"); };
  std::string text =
      fmt::format(".TH LIVEBYTES 1 \"\" \"livebytes {}\"\n.SH NAME\nlivebytes \\- {}\n.SH SYNOPSIS\n.nf\n",
                  LIVEBYTES_VERSION, kSummary);
  for (const CommandInfo& command : kCommands) {
    text += fmt::format("\\fBlivebytes {}\\fR {}\n", command.name, roff(command.arguments));
  }
  text += R"(.fi
.SH DESCRIPTION
livebytes lists live bytes by native and Python stack, through eBPF, with no code in the target.
Tracing needs root and Linux 5.10 or later; reading a recording needs neither.
.PP
Sizes read like 4096, 512k or 1.5GiB, in powers of 1024. Times read like 100ms or 1m30s.
An output's extension picks its format: .json, .csv, .folded, .pb.gz, .svg, .html, .prom, .speedscope.json, .trace.json,
or .db for a recording.
)";
  for (const CommandInfo& command : kCommands) {
    text += fmt::format(".SH livebytes {}\n{}:\n.IP\n{}\n", command.name, command.summary, roff(command.example));
    for (const FlagGroup& group : groups_of(command)) {
      text += fmt::format(".SS {}\n", roff(group.title));
      for (const Flag& flag : group.flags)
        text += fmt::format(".TP\n.B {}\n{}\n", roff(usage_of(flag)), roff(flag.help));
    }
  }
  return text + R"(.SH EXIT STATUS
0 for success, 1 for a failure, 2 for a usage error, and 3 if \fB\-\-fail\-on\fR matched.
If a launched command failed, its own status.
.SH FILES
.TP
.I /etc/livebytes/serve.conf
The flags of livebytes.service.
.SH SEE ALSO
The manual, in share/doc/livebytes under the installation's prefix.
)";
}

bool takes_file(const Flag& flag) {
  return flag.value_name == "FILE" || flag.value_name == "DIR" || flag.value_name == "PATH";
}

// The words that a flag's value may be, separated by spaces.
std::string choices_for(const Flag& flag) {
  if (flag.name == "--view") {
    std::string names;
    for (const ViewInfo& info : kViews) names += fmt::format("{} ", info.name);
    return names;
  }
  if (flag.name == "--fail-on") {
    std::string names = "any";
    for (const FindingKindInfo& kind : kFindingKinds) names.append(" ").append(kind.name);
    return names;
  }
  if (flag.name == "--by") return fmt::format("{}", fmt::join(kGroupByNames, " "));
  return flag.name == "--at" ? "end peak" : "";
}

std::string bash_completions() {
  std::string names;
  std::string cases;
  for (const CommandInfo& command : kCommands) {
    names += fmt::format("{} ", command.name);
    std::string flags;
    for (const Flag& flag : flags_of(command)) {
      flags += replaced(flag.name, ",", " ") + " ";
      if (flag.value_name.empty() || takes_file(flag)) continue;
      cases += fmt::format("    {0}/{1}) words='{2}' && compopt +o default 2>/dev/null ;;\n", command.name,
                           replaced(flag.name, ",", fmt::format(" | {}/", command.name)), choices_for(flag));
    }
    cases += fmt::format("    {}/*) [[ $2 == -* ]] && words='{}' ;;\n", command.name, flags);
  }
  return fmt::format(R"(_livebytes() {{
  local words=
  ((COMP_CWORD == 1)) && words='{}--help --version'
  case ${{COMP_WORDS[1]}}/$3 in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _livebytes livebytes
)",
                     names, cases);
}

std::string zsh_completions() {
  std::string names;
  std::string cases;
  for (const CommandInfo& command : kCommands) {
    names += fmt::format(" '{}:{}'", command.name, command.summary);
    cases += fmt::format("  {}) _arguments -S", command.name);
    for (const Flag& flag : flags_of(command)) {
      const std::string action = takes_file(flag) ? "_files" : "(" + choices_for(flag) + ")";
      const std::string value =
          flag.value_name.empty() ? "" : fmt::format(":{}:{}", replaced(flag.value_name, ":", "\\:"), action);
      const bool two_names = flag.name.find(',') != std::string::npos;
      cases += fmt::format(" \\\n    '*'{}'[{}]{}'", two_names ? "{" + flag.name + "}" : flag.name,
                           replaced(flag.help, "'", "'\\''"), value);
    }
    cases += " \\\n    '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef livebytes
local -a subcommands=({})
if ((CURRENT == 2)); then
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

}  // namespace
}  // namespace livebytes

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::pair<const char*, std::string> pages[] = {{"livebytes.1", livebytes::man_page()},
                                                       {"livebytes.bash", livebytes::bash_completions()},
                                                       {"livebytes.zsh", livebytes::zsh_completions()},
                                                       {"flags.md", livebytes::markdown()}};
  for (const auto& [name, text] : pages) {
    if (!(std::ofstream(std::filesystem::path(argv[1]) / name) << text << std::flush)) return 1;
  }
}
