// What is read of Go, the JVM and V8, and the names of their frames.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "base/files.h"
#include "model/names.h"
#include "runtimes/go_samples.h"
#include "runtimes/perf_data.h"
#include "symbols/jit_frames.h"
#include "symbols/perf_map.h"
#include "symbols/symbolizer.h"
#include "tests/fuzz/flat_process.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

std::vector<std::uint8_t> runtime_input(const std::string& name) {
  const std::string bytes = read_file(LIVEBYTES_TESTS_FOLDER "/fuzz/inputs/runtimes/" + name, 1 << 20).take();
  return {bytes.begin(), bytes.end()};
}

TEST(GoTable, AnInlinedCallHasItsOwnLineAndItsCallerTheLineOfTheCall) {
  const ElfFile file = ElfFile::open(fuzz::file_holding(runtime_input("go-program"))).take();
  const std::vector<SourcePlace> places = golang::FunctionTable::open(file).value().places_at(file.entry() + 9);
  ASSERT_EQ(places.size(), 2U);
  EXPECT_THAT(places[0], testing::FieldsAre("main.inlined", "a.go", 10));
  EXPECT_THAT(places[1], testing::FieldsAre("runtime.mProf_FlushLocked", "a.go", 9));
}

TEST(GoSamples, AtARateOfOneRowsAddUpToTheBucketsAsTheListGrows) {
  constexpr std::uint64_t kBucketWords = 23;
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> words(kBucketWords * 200);
  const fuzz::FlatProcess process({reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * kWordBytes});
  GoSamples samples([](std::uint64_t address) { return Frames{std::make_shared<Frame>(Frame{.address = address})}; });
  std::map<std::uint64_t, std::uint64_t> expected;
  std::uint64_t newest = 0;
  for (std::uint64_t at = 0; at < words.size(); at += kBucketWords) {
    const std::uint64_t size = 8 << random() % 10;
    const std::uint64_t caller = 1 + random() % 20;
    const std::uint64_t made = 1 + random() % 100;
    const std::uint64_t freed = random() % made;
    // The last count is of a collection that has not ended.
    std::ranges::copy(std::array<std::uint64_t, 12>{0, newest, 1, 0, size, 1, caller + 1, made, freed, 0, 0, 77},
                      &words[at]);
    newest = fuzz::FlatProcess::kStart + at * kWordBytes;
    expected[caller] += (made - freed) * size;
    ReadingProgress progress;
    Memory memory(process, progress);
    ASSERT_TRUE(memory.refresh());
    std::map<std::uint64_t, std::uint64_t> found;
    for (const Stack& row : samples.read(memory, newest, 1)) found[row.frames->front()->address] += row.live_bytes;
    ASSERT_EQ(found, expected);
    ASSERT_FALSE(samples.is_partial());
  }
}

TEST(PerfData, WhatIsRetainedLeavesOutEden) {
  const PerfData data = parse_perf_data(runtime_input("perf-data")).take();
  EXPECT_THAT(data.heap.levels, testing::FieldsAre(320, 0, 900, 0, 9, 2));
  EXPECT_EQ(data.heap.version, "17.0.15");
  EXPECT_TRUE(data.keeps_frame_pointers);
}

TEST(PerfData, CountersThatAreCutShortAreRefused) {
  const std::vector<std::uint8_t> bytes = runtime_input("perf-data");
  EXPECT_EQ(parse_perf_data(Bytes(bytes).first(200)).error().message(), "its performance counters are damaged");
}

TEST(JitNames, AreSplitIntoFunctionFileAndLine) {
  const auto parts = [](std::string_view name) {
    const Frame frame = jit_frame(name, language_of_jit_name(name), 1);
    return fmt::format("{}|{}|{}|{}", language_of(frame).name, frame.function, frame.file, frame.line);
  };
  EXPECT_EQ(parts("JS:*get name file:///srv/my app.js:4:20"), "javascript|get name|/srv/my app.js|4");
  EXPECT_EQ(parts("LazyCompile:~ node:internal/timers:524:25"), "javascript|(anonymous)|node:internal/timers|524");
  EXPECT_EQ(parts("byte[] a.B.read(java.lang.String, int)"), "java|a.B.read||0");
  EXPECT_EQ(parts("void a.B$$Lambda$1/0x0000000800c01000.run()"), "java|a.B$$Lambda$1.run||0");
  EXPECT_EQ(parts("py::main:/srv/app.py"), "native|py::main:/srv/app.py||0");
}

TEST(JitNames, AMapThatIsWrittenAnewIsReadAnew) {
  UniqueFd file = fuzz::file_holding({});
  const int writer = file.get();
  PerfMap map(std::move(file));
  std::int64_t version = 0;
  const auto rewrite = [&](std::string_view text) {
    const std::array<timespec, 2> times{{{}, {++version, 0}}};
    ASSERT_TRUE(ftruncate(writer, 0) == 0 && lseek(writer, 0, SEEK_SET) == 0 && write_all(writer, text));
    ASSERT_EQ(futimens(writer, times.data()), 0);
    EXPECT_TRUE(map.refresh());
  };
  rewrite("1000 10 first\n2000 10 gone\n");
  rewrite("1000 10 second, whose name is longer than the former map\n");
  EXPECT_THAT(map.name_at(0x1000), testing::StartsWith("second"));
  EXPECT_EQ(map.name_at(0x2000), "");
  EXPECT_FALSE(map.refresh());
}

TEST(JitNames, NoSiteHasTheAddressOfGeneratedCode) {
  const auto unnamed = [](std::uint64_t address) { return std::make_shared<Frame>(Frame{.address = address}); };
  const Frames stack{unnamed(0x7f001000), unnamed(0x7f002000)};
  EXPECT_EQ(FrameNames().site(stack), "[unnamed code]");
}

TEST(GoNames, TheBlameGoesPastTheLibraryModulesAndCgo) {
  const auto go = [](const char* function, const char* file) {
    return std::make_shared<Frame>(Frame{.language = Language::kGo, .function = function, .file = file, .line = 3});
  };
  const Frames stack{frame("_cgo_13fe_Cfunc__Cmalloc"),
                     go("runtime.asmcgocall", "asm.s"),
                     go("main._Cfunc_CString", "_cgo_gotypes.go"),
                     go("net/http.(*conn).serve", "net/http/server.go"),
                     go("go.uber.org/zap.New", "go.uber.org/zap@v1.2.0/logger.go"),
                     go("shop/internal/cart.(*Cart).Add", "shop/internal/cart/cart.go")};
  EXPECT_EQ(FrameNames().line(stack), "cart.(*Cart).Add (cart.go:3)");
}

}  // namespace
}  // namespace livebytes::test
