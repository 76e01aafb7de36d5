// How reports show Python stacks, devices, steps and findings.
#include <nlohmann/json.hpp>

#include "exporters/terminal/full_report.h"
#include "model/names.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using namespace std::chrono_literals;

FrameRef python(std::string function, std::string file, std::uint32_t line) {
  return std::make_shared<Frame>(
      Frame{.language = Language::kPython, .function = std::move(function), .file = std::move(file), .line = line});
}

FrameRef native(std::string function, const std::string& module) {
  return std::make_shared<Frame>(
      Frame{.function = std::move(function),
            .module = std::make_shared<Module>(Module{module, "/opt/" + module, "", module == "python3"})});
}

Frames called_from_train(Frames called) {
  called.insert(called.end(), {native("PyObject_Call", "python3"), python("train", "/job/train.py", 8),
                               python("<module>", "/job/train.py", 20), python("_run_code", "<frozen runpy>", 88),
                               native("Py_RunMain", "python3")});
  return called;
}

Frames cloning() {
  return called_from_train({native("c10::alloc_cpu(unsigned long)", "libc10.so"),
                            native("at::_ops::empty_like::call(at::Tensor const&)", "libtorch_cpu.so"),
                            native("at::_ops::clone::call(at::Tensor const&)", "libtorch_cpu.so"),
                            native("torch::autograd::THPVariable_clone", "libtorch_python.so")});
}

std::string headline(const Frames& stack) { return FrameNames().managed_headline(stack); }

TEST(PythonNames, TheCalleeIsAPublicFunctionElseAnOperatorElseANativeFunction) {
  const std::string torch = "/env/site-packages/torch/nn.py";
  EXPECT_EQ(
      headline(called_from_train({native("at::_ops::addmm::call()", "libtorch_cpu.so"), python("linear", torch, 1),
                                  python("Linear.forward", torch, 2), python("Module._call_impl", torch, 3)})),
      "train.py:8 → Linear.forward");
  EXPECT_EQ(headline(cloning()), "train.py:8 → clone");
  EXPECT_EQ(headline(called_from_train({native("grow", "ext.so"), native("add", "ext.so"), native("", "ext.so")})),
            "train.py:8 → add");
  EXPECT_EQ(headline(called_from_train({native("malloc", "libc.so.6")})), "train.py:8");
  EXPECT_EQ(headline(frames({"main"})), "");
}

TEST(PythonNames, LibrariesAreBlamedOnlyWhereTheUserHasNoFrame) {
  Frames stack{python("loads", "/usr/lib/python3.11/json/__init__.py", 1), python("a", "/x/dist-packages/a.py", 2),
               python("run", "/opt/lib/python3.14t/threading.py", 3)};
  EXPECT_EQ(user_frame(stack), stack.front().get());
  stack.push_back(python("job", "/var/lib/python3-jobs/job.py", 4));
  EXPECT_EQ(user_frame(stack), stack.back().get());
}

TEST(PythonNames, SitesAreNamedByTheUsersFunctions) { EXPECT_EQ(FrameNames().site(cloning()), "train < <module>"); }

Snapshot training() {
  Snapshot snapshot = server_snapshot();
  snapshot.processes[0].steps = 40;
  Stack& stack = add_stack(snapshot, 4096, 1, cloning());
  stack.labels[kDeviceLabel] = "cuda:1";
  stack.bytes_per_step = 1024;
  snapshot.findings.push_back({.kind = FindingKind::kRuntimeError,
                               .owner = stack.owner,
                               .message = "cuMemAlloc failed.",
                               .code = 2,
                               .code_name = "CUDA_ERROR_OUT_OF_MEMORY",
                               .count = 3,
                               .first = true,
                               .stacks = {{"at", {frames({"grow"}), 7, 2s}}},
                               .recent_calls = {{"cuMemFree", 0, 1s}}});
  return snapshot;
}

TEST(PythonReport, LeadsWithTheUsersLineAndFoldsTheRest) {
  const std::string report = render_full_report(training(), nullptr, {});
  EXPECT_TRUE(contains(report, R"(  on cuda:1  +1.00 KiB/step
      train.py:8 → clone
      train     train.py:8
      <module>  train.py:20

)"));
  EXPECT_TRUE(contains(report, "running, 40 steps"));
  EXPECT_TRUE(contains(render_full_report(training(), nullptr, {.all_frames = true}), "Py_RunMain"));
}

TEST(PythonReport, FindingsComeFirstAndAreCapped) {
  Snapshot snapshot = training();
  snapshot.findings.insert(snapshot.findings.begin(), 7,
                           {.kind = FindingKind::kFailedAllocation, .owner = snapshot.processes[0].id});
  const std::string report = render_full_report(snapshot, nullptr, {});
  EXPECT_TRUE(report.starts_with("runtime_error: cuMemAlloc failed. (3 times) [first failure]\n  at, thread 7, "))
      << report;
  EXPECT_TRUE(contains(report, "oldest first: cuMemFree\n"));
  EXPECT_TRUE(contains(report, "... and 3 more findings"));
}

TEST(PythonReport, JsonHoldsDevicesStepsAndFindings) {
  std::string text;
  write_json(training(), {}, [&](std::string_view part) { text += part; });
  const auto parsed = nlohmann::json::parse(text);
  EXPECT_EQ(parsed["processes"][0]["steps"], 40);
  EXPECT_EQ(parsed["stacks"][0]["device"], "cuda:1");
  EXPECT_EQ(parsed["stacks"][0]["bytes_per_step"], 1024);
  EXPECT_EQ(parsed["findings"][0]["moments"].dump(), R"({"at":{"tid":7,"time_seconds":2.0}})");
  EXPECT_EQ(parsed["findings"][0]["recent_calls"].dump(), R"([{"code":0,"function":"cuMemFree","time_seconds":1.0}])");
}

}  // namespace
}  // namespace livebytes::test
