#include "cli/tracer_flags.h"

#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sources/bpf/kernel/features.h"
#include "symbols/debuginfod.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxFunctions = 4096;
constexpr std::uint64_t kMaxSampleBytes = 1 << 30;

// The sign is required: 0.5 could mean half a percent or half.
FlagReader share_into(auto& share) {
  return [&share](const std::string& text) -> Status {
    const std::string_view given = trim(text);
    double percent = 0;
    const char* end = std::from_chars(given.data(), given.data() + given.size(), percent).ptr;
    if (trim(given.substr(end - given.data())) != "%" || !(percent >= 0.01 && percent <= 1000)) {
      return Error("'" + text + "' is not a percentage from 0.01% to 1000%").with_hint("write it like 2%");
    }
    share = percent / 100;
    return {};
  };
}

FlagReader feature_into(std::vector<std::string>& disabled) {
  return [&disabled](const std::string& text) -> Status {
    std::vector<std::string_view> names;
    names.reserve(kFeatures.size());
    for (const FeatureInfo& info : kFeatures) names.push_back(info.name);
    disabled.emplace_back(names[LB_TRY(choose(text, names))]);
    return {};
  };
}

FlagReader container_into(std::vector<std::string>& containers) {
  return [&containers](const std::string& text) {
    // kubectl shows ids as containerd://ID.
    return text_into(containers)(std::string(base_name(text)));
  };
}

FlagReader step_into(std::vector<ProbedFunction>& functions) {
  return [&functions](const std::string& text) -> Status {
    if (text.empty() || text == "*" || text.find("::") != std::string::npos) {
      return Error("'" + text + "' is not a function's linker name")
          .with_hint("give it as nm shows it; a final * stands for any ending");
    }
    std::erase_if(functions, [](const ProbedFunction& function) { return function.probe.operation == LB_OP_STEP; });
    functions.push_back(step_function(text));
    return {};
  };
}

FlagReader pool_function_into(std::vector<ProbedFunction>& functions) {
  return [&functions](const std::string& text) -> Status {
    if (functions.size() >= kMaxFunctions) return Error("there are too many functions");
    // First, so that a description also overrides what is known of a function.
    functions.insert(functions.begin(), LB_TRY(parse_pool_function(text)));
    return {};
  };
}

}  // namespace

FlagGroup target_flags(TraceSettings& settings, bool takes_command) {
  Selector& selector = settings.selector;
  FlagGroup group{
      takes_command ? "Targets, with their descendants (or -- COMMAND ARGS...)" : "Targets, with their descendants",
      {{"-p,--pid", "PID,..", "Running processes", each(pid_into(settings.pids))},
       {"--comm", "NAME", "Processes of this name, now or later", text_into(selector.comms)},
       {"--cgroup", "PATH", "Processes in or below this cgroup, now or later", text_into(selector.cgroups)},
       {"--container", "ID", "Processes of the container whose id starts so", container_into(selector.containers)},
       {"--all", "", "Every process that livebytes can see", switch_into(set(selector.all))}}};
  if (takes_command) {
    group.flags.push_back({"--no-hold", "", "Never pause COMMAND, and miss its first allocations",
                           switch_into([&](bool on) { settings.hold = !on; })});
  }
  return group;
}

FlagGroup view_flags(PlanOptions& plan, std::vector<View>& asked) {
  std::string names;
  for (const ViewInfo& view : kViews) {
    if (View(view) != View::kThreads) names.append(names.empty() ? "" : ", ").append(view.name);
  }
  return {"Views",
          {{"--view", "VIEW,..", "Only these: " + names, each(view_into([&](View view) { asked.push_back(view); }))},
           {"--allocator", "SPEC", "A function of your own allocator, as 'libpool.so:pool_alloc(_,size)'",
            pool_function_into(plan.functions)},
           {"--step", "SYMBOL", "Count calls of this function as steps (default: PyTorch's backward pass)",
            step_into(plan.functions)}}};
}

FlagGroup cost_flags(TraceSettings& settings) {
  return {"Cost",
          {{"--sample", "SIZE", "Estimate the heap from one sample for this many bytes, such as 512KiB",
            size_into(set(settings.sample_bytes), kMaxSampleBytes)},
           {"--max-overhead", "PERCENT", "Slow no process by more than this (serve's default: 2%)",
            share_into(settings.max_overhead)},
           {"--max-cpu", "PERCENT", "Space censuses so that livebytes uses this much of a core (default 5%)",
            share_into(settings.cpu_share)}}};
}

Flag census_memory_flag(TraceSettings& settings) {
  return {"--max-memory", "SIZE", "Past this, a census leaves out holders (default: half of what is free)",
          size_into([&](std::uint64_t bytes) { settings.census_bytes = bytes; })};
}

Flag disable_flag(TraceSettings& settings) {
  return {"--disable", "FEATURE,..", "Use the fallback for these kernel features",
          each(feature_into(settings.disabled_features))};
}

Flag debuginfod_flag(std::vector<std::string>& urls) {
  const auto read = [&urls](const std::string& text) -> Status {
    // The list of DEBUGINFOD_URLS can be given as it is.
    std::string_view rest = trim(text);
    do {
      const std::string url(take_field(rest, ' '));
      if (!url.starts_with("http://") && !url.starts_with("https://") && !url.starts_with("file://"))
        return Error("'" + url + "' is not a URL").with_hint("write it like https://debuginfod.example.org");
      urls.push_back(url);
    } while (!(rest = trim(rest)).empty());
    LB_TRY(find_debuginfod_client());
    return {};
  };
  return {"--debuginfod", "URL", "Fetch missing debug files from this server, by build id", read};
}

FlagGroup kernel_flags(TraceSettings& settings) {
  return {"Limits and diagnosis",
          {{"--max-blocks", "N", "The most live blocks to keep (default 67108864)",
            count_into(set(settings.max_blocks), 1, 256 << 20)},
           {"--max-stacks", "N", "The most distinct stacks to keep (default 393216)",
            count_into(set(settings.max_stacks), 1, 16 << 20)},
           census_memory_flag(settings),
           disable_flag(settings),
           {"--verbose", "", "Show libbpf's messages and the verifier's log", switch_into(set_verbose)}}};
}

Status choose_views(PlanOptions& plan, const std::vector<View>& asked, const ViewSet& defaults) {
  const bool has_pool = std::any_of(plan.functions.begin(), plan.functions.end(), [](const ProbedFunction& function) {
    return view_of(function.probe) == View::kPool;
  });
  plan.views = asked.empty() ? defaults : ViewSet();
  for (const View view : asked) plan.views.insert(view);
  if (plan.views.contains(View::kPool) && !has_pool)
    return Error("the pool view needs functions given with --allocator");
  if (plan.views.contains(View::kThreads)) return Error("only inspect --core has the threads view");
  // It is made from these.
  if (plan.views.contains(View::kInferred)) plan.views.insert({View::kObjects, View::kHeap});
  if (has_pool) plan.views.insert(View::kPool);
  return {};
}

Status check_targets(const TraceSettings& settings, bool has_command) {
  const bool has_running = !settings.pids.empty() || !settings.selector.empty();
  if (has_command && has_running) return Error("a command cannot be traced together with -p or another selector");
  if (has_command || has_running) return {};
  return Error("nothing to trace").with_hint("give -p PID, --comm NAME, --cgroup PATH, --container ID or --all");
}

}  // namespace livebytes
