// The doctor command: what this machine allows, and what would be probed in a process.
#include <fmt/core.h>
#include <linux/capability.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/tracer_flags.h"
#include "process/live_process.h"
#include "process/privileges.h"
#include "runtimes/runtimes.h"
#include "sources/bpf/follow/inspection.h"
#include "sources/bpf/kernel/kernel.h"

namespace livebytes {
namespace {

struct CapabilityInfo {
  int capability;
  const char* name;
  const char* allows;
};

constexpr std::array kCapabilities{
    CapabilityInfo{CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "trace other users' processes"},
    CapabilityInfo{CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "read other users' binaries"},
    CapabilityInfo{CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", "read replaced and deleted libraries"},
    CapabilityInfo{CAP_SYSLOG, "CAP_SYSLOG", "name the kernel's frames, or read pages that NUMA balancing hides"},
    CapabilityInfo{CAP_SYS_ADMIN, "CAP_SYS_ADMIN", "follow a process whose first thread has ended"},
};

void print(std::string_view mark, const std::string& text, const std::string& fix = "") {
  fmt::print("  {:<5} {}\n", mark, printable(text));
  if (!fix.empty()) fmt::print("        fix: {}\n", printable(fix));
}

bool fail(const Error& error) {
  print("FAIL", error.message(), error.hint());
  return false;
}

void describe_features(const Features& features, const std::vector<std::string>& disabled) {
  for (const FeatureInfo& info : kFeatures) {
    if (features.*info.flag) {
      print("ok", std::string(info.name));
    } else {
      const bool forced = detect_features(KernelTypes(), {}).*info.flag && !disabled.empty();
      print("note", fmt::format("no {}: {}", info.name, info.without),
            forced ? "drop --disable or LIVEBYTES_DISABLE" : fmt::format("use a newer Linux: at least {}", info.since));
    }
  }
}

bool examine_kernel(TraceSettings& settings) {
  fmt::print("Linux {}, {} pages\n", printable(kernel_release()), format_bytes(getpagesize()));
  const auto kernel = Kernel::load(settings);
  if (!kernel) return fail(kernel.error());
  print("ok", "BTF, uprobes and the BPF programs");
  describe_features((*kernel)->programs->features(), settings.disabled_features);
  for (const Warning& warning : (*kernel)->programs->warnings()) print("note", warning.message, warning.remedy);

  settings.plan.return_probes = (*kernel)->programs->features().return_probes;
  const ProbeCost& cost = (*kernel)->probe_cost;
  fmt::print("\nCost of a probe, measured now\n");
  fmt::print("  {:7.2f} us on an emulated instruction\n", cost.hit / 1000);
  fmt::print("  {:7.2f} us on a single-stepped one\n", (cost.hit + cost.step) / 1000);
  fmt::print("  {:7.2f} us for an entry and its return\n", (cost.hit + cost.returning) / 1000);
  return true;
}

void examine_privileges() {
  fmt::print("\nPrivileges\n");
  for (const CapabilityInfo& info : kCapabilities) {
    if (has_capability(info.capability)) {
      print("ok", fmt::format("can {}", info.allows));
    } else {
      print("note", fmt::format("cannot {}", info.allows), fmt::format("run as root, or add {}", info.name));
    }
  }
}

const char* name_of(Method method) {
  switch (method) {
    case Method::kEntry:
      return "at entry";
    case Method::kExit:
      return "at exit";
    case Method::kEntryAndExit:
      return "entry and exit";
    case Method::kLargeOnly:
      return "past its cache";
    case Method::kOtherFunction:
      return "through another";
    case Method::kReturnProbe:
      return "return probe";
  }
  return "";
}

void describe_probes(const InspectedFile& file) {
  if (file.plan.functions.empty()) return;
  print("ok", "would probe " + file.path);
  for (const PlannedFunction& function : file.plan.functions) {
    fmt::print("          {:<9} {:<16} {:<15} {}\n", name_of(function.view), name_of(function.method),
               function.stepped ? "single-stepped" : "emulated", printable(function.name));
  }
}

template <typename Test>
void list_files(const Inspection& inspection, Test test, const std::string& problem, const std::string& fix) {
  constexpr int kMostNames = 6;
  std::string names;
  int count = 0;
  for (const InspectedFile& file : inspection.files) {
    if (test(file) && ++count <= kMostNames) names.append(count > 1 ? ", " : "").append(base_name(file.path));
  }
  if (count > kMostNames) names += fmt::format(" and {} more", count - kMostNames);
  if (count != 0) print("note", problem + names, fix);
}

// Returns the runtime, if it has one with a collector.
std::optional<Runtime> examine_runtime(int pid) {
  const int tid = find_live_thread(pid).value_or(pid);
  const LiveProcess process(tid);
  const auto found = find_runtime(process);
  if (!found) return std::nullopt;
  const auto reading = found->reader ? read_runtime(**found->reader, process) : found->reader.error();
  if (!reading) {
    const Warning trouble = unreadable_heap(found->runtime, reading.error());
    print("skip", trouble.message, trouble.remedy);
  }
  if (!reading || !*reading) return found->runtime;
  print("ok", fmt::format("can read {}'s heap", info_of(found->runtime).title));
  for (const Warning& warning : (*reading)->warnings) print("note", warning.message, warning.remedy);
  if (const auto why = why_no_jit_frames(**reading, pid, tid)) print("note", why->message, why->remedy);
  return found->runtime;
}

bool examine_process(int pid, PlanOptions options) {
  options.labels_objects = !options.views.contains(View::kPython);
  const auto inspection = inspect_process(pid, options);
  fmt::print("\nProcess {}{}\n", pid, inspection ? " (" + printable(inspection->status.comm) + ")" : "");
  if (!inspection) return fail(inspection.error());
  ViewSet probed;
  for (const InspectedFile& file : inspection->files) {
    for (const View view : file.plan.views) probed.insert(view);
    describe_probes(file);
    for (const Warning& skipped : file.plan.skipped) print("skip", skipped.message, skipped.remedy);
    if (const auto& why = file.plan.why_no_births) print("skip", why->message, why->remedy);
  }
  const bool is_go = examine_runtime(inspection->status.pid) == Runtime::kGo;
  for (const Warning& problem : inspection->problems) print("skip", problem.message, problem.remedy);
  for (const Warning& missing : missing_probe_warnings(options.views, probed, is_go))
    print("skip", missing.message, missing.remedy);
  list_files(
      *inspection, [](const InspectedFile& file) { return !file.has_unwind_table; },
      "stacks need frame pointers to get through ", "build with -fasynchronous-unwind-tables");
  list_files(
      *inspection, [](const InspectedFile& file) { return file.stripped; }, "only exported functions have names in ",
      "install the debug symbols, as from a -dbgsym package");
  list_files(
      *inspection, [](const InspectedFile& file) { return !file.stripped && !file.has_lines; }, "no source lines for ",
      "build with -g");
  return true;
}

class DoctorCommand : public CliCommand {
 public:
  Flags flags() override {
    return {{"Targets",
             {{"-p,--pid", "PID,..", "Also examine these processes", each(pid_into(pids_))},
              {"--min-size", "SIZE", "Show the probes for blocks at least this large",
               size_into(set(settings_.plan.min_size))}}},
            view_flags(settings_.plan, views_),
            kernel_flags(settings_)};
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    if (!after_dashes.empty()) return Error("doctor runs no command").with_hint("give it -p PID");
    return choose_views(settings_.plan, views_, views_with(&ViewInfo::in_trace));
  }

  // The status is 1 if tracing would fail.
  Result<int> run() override {
    settings_.plan.views = fed_by_probes(settings_.plan.views);
    bool healthy = examine_kernel(settings_);
    examine_privileges();
    for (const int pid : pids_) healthy &= examine_process(pid, settings_.plan);
    return healthy ? 0 : 1;
  }

 private:
  std::vector<int> pids_;
  std::vector<View> views_;
  TraceSettings settings_;
};

}  // namespace

std::unique_ptr<CliCommand> make_doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace livebytes
