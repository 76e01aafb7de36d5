#include "cli/doctor.h"

#include <fmt/core.h>
#include <linux/capability.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "kernel/kernel.h"
#include "process/privileges.h"
#include "tracing/inspection.h"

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
      const bool forced = detect_features({}).*info.flag && !disabled.empty();
      print("note", fmt::format("no {}: {}", info.name, info.without),
            forced ? "drop --disable or LIVEBYTES_DISABLE" : fmt::format("use Linux {} or later", info.since));
    }
  }
}

bool examine_kernel(const KernelOptions& options) {
  fmt::print("Linux {}, {} pages\n", printable(kernel_release()), format_bytes(getpagesize()));
  const auto kernel = Kernel::load(options);
  if (!kernel) return fail(kernel.error());
  print("ok", "BTF, uprobes and the BPF programs");
  describe_features((*kernel)->programs->features(), options.disabled_features);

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

void describe_probes(const InspectedFile& file, const PlanOptions& options) {
  if (file.plan.probes.empty()) return;
  print("ok", "would probe " + file.path);
  for (const PlannedProbe& planned : file.plan.probes) {
    if (planned.probe.operation == LB_OP_RETURN) continue;
    const char* place = planned.probe.flags & LB_PROBE_STEPPED ? "single-stepped" : "emulated";
    fmt::print("          {:<9} {:<15} {}\n", name_of(static_cast<View>(planned.probe.view)), place,
               printable(options.functions[planned.probe.function].symbol));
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

bool examine_process(int pid, const PlanOptions& options) {
  const auto inspection = inspect_process(pid, options);
  fmt::print("\nProcess {}{}\n", pid, inspection ? " (" + printable(inspection->status.comm) + ")" : "");
  if (!inspection) return fail(inspection.error());
  for (const InspectedFile& file : inspection->files) {
    describe_probes(file, options);
    for (const Warning& skipped : file.plan.skipped) print("skip", skipped.message, skipped.remedy);
  }
  for (const Warning& problem : inspection->problems) print("skip", problem.message, problem.remedy);
  const auto& files = inspection->files;
  if (std::none_of(files.begin(), files.end(), [](const InspectedFile& file) { return file.plan.sees_heap; })) {
    print("skip", no_allocator_warning().message, no_allocator_warning().remedy);
  }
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

}  // namespace

Result<int> run(const DoctorOptions& options) {
  bool healthy = examine_kernel(options.kernel);
  examine_privileges();
  for (const int pid : options.pids) healthy &= examine_process(pid, options.plan);
  return healthy ? 0 : 1;
}

}  // namespace livebytes
