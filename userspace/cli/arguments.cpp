#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/formats.h"
#include "exporters/prometheus/server.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxSampleBytes = 1 << 30;
constexpr Duration kShortestInterval = std::chrono::milliseconds(10);

using Reader = std::function<Status(const std::string&)>;

CLI::Option* add(CLI::App& command, const std::string& name, const std::string& value_name, const std::string& help,
                 const Reader& read) {
  const auto read_all = [name, read](const CLI::results_t& values) {
    for (const std::string& value : values) {
      const Status status = read(value);
      if (!status) throw CLI::ValidationError(name.substr(0, name.find(',')), status.error().text());
    }
    return true;
  };
  return command.add_option(name, read_all, help)->type_name(value_name)->take_last();
}

template <typename T>
Reader size_into(T& place, std::uint64_t limit = UINT64_MAX) {
  return [&place, limit](const std::string& text) -> Status {
    const std::uint64_t size = LB_TRY(parse_size(text));
    if (size > limit) return Error(text + " is more than the limit of " + format_bytes(limit));
    place = static_cast<T>(size);
    return {};
  };
}

template <typename T>
Reader count_into(T& place, std::uint64_t least, std::uint64_t most) {
  return [&place, least, most](const std::string& text) -> Status {
    const auto count = parse_number<std::uint64_t>(trim(text));
    if (!count || *count < least || *count > most) {
      return Error("'" + text + "' is not a whole number from " + std::to_string(least) + " to " +
                   std::to_string(most));
    }
    place = static_cast<T>(*count);
    return {};
  };
}

template <typename T>
Reader duration_into(T& place, Duration least = {}) {
  return [&place, least](const std::string& text) -> Status {
    const Duration duration = LB_TRY(parse_duration(text));
    if (duration < least) return Error(text + " is less than the limit of " + format_duration(least));
    place = duration;
    return {};
  };
}

// Reads each item of a list that is separated by commas.
Reader each(const Reader& read) {
  return [read](const std::string& text) -> Status {
    std::string_view rest = text;
    do {
      LB_TRY(read(std::string(trim(take_field(rest, ',')))));
    } while (!rest.empty());
    return {};
  };
}

Reader pid_into(std::vector<int>& pids) {
  return [&pids](const std::string& text) -> Status {
    const auto pid = parse_number<int>(text);
    if (!pid || *pid <= 0) return Error("'" + text + "' is not a pid");
    pids.push_back(*pid);
    return {};
  };
}

Reader feature_into(std::vector<std::string>& names) {
  return [&names](const std::string& text) -> Status {
    std::string known;
    for (const FeatureInfo& info : kFeatures) {
      if (info.name == lowercase(text)) {
        names.emplace_back(info.name);
        return {};
      }
      known.append(known.empty() ? "" : ", ").append(info.name);
    }
    return Error("'" + text + "' is not a kernel feature").with_hint("use " + known);
  };
}

void add_kernel_flags(CLI::App& command, KernelOptions& options) {
  add(command, "--max-blocks", "N", "The most live blocks to keep (default 67108864)",
      count_into(options.max_blocks, 1, 256 << 20))
      ->group("Limits");
  add(command, "--max-stacks", "N", "The most distinct stacks to keep (default 262144)",
      count_into(options.max_stacks, 1, 16 << 20))
      ->group("Limits");
  add(command, "--disable", "FEATURE,..", "Use the fallback for these kernel features",
      each(feature_into(options.disabled_features)))
      ->take_all()
      ->envname("LIVEBYTES_DISABLE")
      ->group("Diagnosis");
  command
      .add_flag_callback(
          "--verbose", [] { set_verbose(true); }, "Show libbpf's messages and the verifier's log")
      ->group("Diagnosis");
}

void add_trace_flags(CLI::App& command, TraceOptions& options) {
  TracerOptions& tracer = options.tracer;
  command.option_defaults()->group("Targets (or -- COMMAND ARGS...)");
  add(command, "-p,--pid", "PID,..", "Running processes, with their descendants", each(pid_into(tracer.pids)))
      ->take_all();
  command.add_flag_callback(
      "--no-hold", [&] { tracer.hold = false; }, "Never pause COMMAND; miss its first allocations");

  command.option_defaults()->group("What to count");
  add(command, "--sample", "SIZE", "Estimate from one sample for this many bytes, such as 512KiB",
      size_into(tracer.target.sample_bytes, kMaxSampleBytes));
  add(command, "--min-size", "SIZE", "Only blocks at least this large", size_into(tracer.kernel.min_size));
  add(command, "--max-size", "SIZE", "Only blocks at most this large", size_into(tracer.kernel.max_size));
  add(command, "--older", "TIME", "Only blocks at least this old", duration_into(tracer.aggregator.older));

  command.option_defaults()->group("Reports");
  add(command, "--interval", "TIME", "Time between reports (default 5s)",
      duration_into(options.interval, kShortestInterval));
  add(command, "--duration", "TIME", "Stop after this long", duration_into(options.duration));
  add(command, "--top", "N", "Stacks in each table (default 10)", count_into(options.terminal.top, 0, 1'000'000));
  command.add_flag("--all-frames", options.terminal.all_frames, "Hide and fold no frames");
  add(command, "-o,--output", "FILE", "Write the last snapshot; the extension picks the format",
      [&](const std::string& path) {
        options.outputs.push_back(path);
        return check_output_format(path);
      })
      ->take_all();
  add(command, "--listen", "ADDR:PORT", "Serve /metrics", [&](const std::string& address) {
    options.listen = address;
    return check_listen_address(address);
  });
  add_kernel_flags(command, tracer.kernel);
}

Status check_trace(const TraceOptions& options) {
  if (options.command.empty() == options.tracer.pids.empty()) {
    return Error(options.command.empty() ? "nothing to trace" : "-p and a command exclude each other")
        .with_hint("give -p PID, or -- COMMAND");
  }
  if (options.tracer.kernel.min_size > options.tracer.kernel.max_size)
    return Error("--min-size is more than --max-size");
  return {};
}

}  // namespace

Result<Request> parse_arguments(std::vector<std::string> arguments) {
  TraceOptions trace;
  if (const auto dashes = std::find(arguments.begin(), arguments.end(), "--"); dashes != arguments.end()) {
    trace.command.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  CLI::App app("Shows which code holds a process's memory, from outside the process.", "livebytes");
  app.set_version_flag("--version", "livebytes " LIVEBYTES_VERSION);
  app.require_subcommand(0, 1);
  CLI::App* trace_command = app.add_subcommand("trace", "Trace processes, and report live bytes by stack");
  add_trace_flags(*trace_command, trace);
  DoctorOptions doctor;
  CLI::App* doctor_command = app.add_subcommand("doctor", "Show what this machine allows, and what would be probed");
  add(*doctor_command, "-p,--pid", "PID,..", "Also examine these processes", each(pid_into(doctor.pids)))->take_all();
  add_kernel_flags(*doctor_command, doctor.kernel);
  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return Request(PrintText{app.help()});
  } catch (const CLI::CallForVersion& version) {
    return Request(PrintText{version.what() + std::string("\n")});
  } catch (const CLI::ExtrasError& error) {
    return Error(error.what()).with_hint("see --help; a command to trace goes after --");
  } catch (const CLI::ParseError& error) {
    return Error(error.what());
  }
  if (*doctor_command) return Request(std::move(doctor));
  if (!*trace_command) return Error("no command given").with_hint("try livebytes trace -p PID, or see --help");
  LB_TRY(check_trace(trace));
  return Request(std::move(trace));
}

}  // namespace livebytes
