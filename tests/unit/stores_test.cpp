// Profiles against the rules of Parca, Pyroscope and Alloy, and the series and answers of a push.
#include <random>

#include "base/text.h"
#include "exporters/pprof/store_profile.h"
#include "exporters/push/protocols.h"
#include "exporters/push/series.h"
#include "tests/unit/protobuf.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

std::string served_profile(const Snapshot& snapshot) {
  return gunzip(write_to_string(write_pprof, snapshot, {.live_interval = std::chrono::seconds(5)}));
}

// Parca's ValidatePprofProfile, and its rule that a profile with a duration is a change.
void expect_parca_takes(const Message& profile) {
  for (const unsigned table : {3, 4, 5}) {
    std::uint64_t id = 0;
    for (const Message& entry : profile.all(table)) ASSERT_EQ(entry.number(1), ++id) << "in field " << table;
  }
  const std::vector<Message> mappings = profile.all(3);
  for (const Message& location : profile.all(4)) {
    const Message& mapping = mappings.at(location.number(2) - 1);
    ASSERT_GE(location.number(3), mapping.number(2));
    ASSERT_LT(location.number(3), mapping.number(3));
    for (const Message& line : location.all(4)) ASSERT_LT(line.number(1) - 1, profile.parts.at(5).size());
  }
  for (const Message& sample : profile.all(2)) {
    ASSERT_EQ(sample.packed(2).size(), profile.parts.at(1).size());
    for (const std::uint64_t id : sample.packed(1)) ASSERT_LT(id - 1, profile.parts.at(4).size());
    for (const Message& label : sample.all(3)) ASSERT_LT(label.number(1) - 1, profile.parts.at(6).size() - 1);
  }
  EXPECT_FALSE(profile.numbers.contains(10));
}

// Pyroscope's ValidateProfile, ValidateLabels and rate limit, with the default limits.
void expect_pyroscope_takes(const std::string& bytes) {
  EXPECT_LE(bytes.size(), kMostStoreBytes);
  const Message profile(bytes);
  const std::vector<Message> samples = profile.all(2);
  EXPECT_LE(samples.size(), 16'000U);
  for (const std::string& text : profile.parts.at(6)) {
    ASSERT_LE(text.size(), 2048U);
    ASSERT_EQ(printable(text), text) << "it is not UTF-8";
  }
  for (const Message& sample : samples) {
    for (const std::uint64_t value : sample.packed(2)) ASSERT_GE(static_cast<std::int64_t>(value), 0);
    for (const Message& label : sample.all(3)) ASSERT_TRUE(is_identifier(string_at(profile, label.number(1))));
  }
}

// Alloy knows a stack by its addresses, and charges all that share them to the first. Collects the addresses of
// each stack's names, and the other way round.
struct AlloyStacks {
  void add(const Message& profile) {
    const std::vector<Message> mappings = profile.all(3);
    const std::vector<Message> locations = profile.all(4);
    const std::vector<Message> functions = profile.all(5);
    for (const Message& sample : profile.all(2)) {
      std::vector<std::uint64_t> addresses;
      std::string names;
      for (const std::uint64_t id : sample.packed(1)) {
        const Message& location = locations.at(id - 1);
        addresses.push_back(location.number(3));
        names += "\n" + string_at(profile, mappings.at(location.number(2) - 1).number(5));
        for (const Message& line : location.all(4)) {
          const Message& function = functions.at(line.number(1) - 1);
          names += " " + string_at(profile, function.number(3)) + " " + string_at(profile, function.number(4)) + ":" +
                   std::to_string(line.number(2));
        }
      }
      ASSERT_EQ(names_at.try_emplace(addresses, names).first->second, names) << "two stacks would be merged";
      ASSERT_EQ(addresses_of.try_emplace(names, addresses).first->second, addresses) << "it has moved:" << names;
    }
  }

  std::map<std::vector<std::uint64_t>, std::string> names_at;
  std::map<std::string, std::vector<std::uint64_t>> addresses_of;
};

std::uint64_t total_in_use(const Message& profile) {
  std::uint64_t total = 0;
  for (const Message& sample : profile.all(2)) total += sample.packed(2).at(3);
  return total;
}

FrameRef code_in(const std::string& binary, std::string function, std::uint64_t address, bool inlined = false) {
  return std::make_shared<Frame>(
      Frame{.function = std::move(function),
            .module = std::make_shared<Module>(Module{binary, "/opt/" + binary, "id of " + binary}),
            .address = address,
            .inlined = inlined});
}

FrameRef unplaced_frame(Language language, std::string function, std::string file = "", std::uint32_t line = 0) {
  return std::make_shared<Frame>(Frame{language, std::move(function), std::move(file), line});
}

// There are few of each kind, so that stacks which differ in one frame are common.
void add_random_location(std::mt19937& random, Frames& frames) {
  const std::string number = std::to_string(random() % 2);
  const std::string binary = std::array{"app", "other", "liba.so", "libb.so.1"}.at(random() % 4);
  switch (random() % 8) {
    case 0:
      return frames.push_back(unplaced_frame(Language::kPython, "step", "file" + number + ".py", random() % 2));
    case 1:
      return frames.push_back(unplaced_frame(Language::kType, "Type" + number));
    case 2:
      return frames.push_back(unplaced_frame(Language::kHolder, kHostileName + number));
    case 3:  // A JIT compiler puts one function after another at an address.
      return frames.push_back(
          std::make_shared<Frame>(Frame{.language = Language::kJava, .function = "run" + number, .address = 0x7000}));
    case 4:
      return frames.push_back(std::make_shared<Frame>(Frame{.address = 0x7f0000000000 + random() % 2}));
    case 5:
      frames.push_back(code_in(binary, "inlined", 0x2000, true));
      return frames.push_back(code_in(binary, "caller", 0x2000));
    case 6:
      return frames.push_back(code_in("kernel", "vfs" + number, 0xffffffff81000000 + number[0]));
    default:
      return frames.push_back(code_in(binary, binary + number, 0x1000 + number[0]));
  }
}

Snapshot random_profile_node(std::mt19937& random) {
  Snapshot snapshot = server_snapshot();
  for (unsigned processes = 1 + random() % 4; processes > 0; --processes) {
    add_process(snapshot, static_cast<int>(processes), std::array{"", "worker", kHostileName}.at(random() % 3));
    for (unsigned stacks = random() % 12; stacks > 0; --stacks) {
      Frames frames;
      for (unsigned depth = random() % 4; depth > 0; --depth) add_random_location(random, frames);
      Stack& stack = add_stack(snapshot, 1 + random() % 1000, 1, frames);
      stack.complete = random() % 4 != 0;
      if (random() % 8 == 0) stack.labels[kFileLabel] = std::string(random() % 3, '/') + std::string(1000, '\xff');
      if (random() % 8 == 0) stack.allocated_bytes = UINT64_MAX;
    }
  }
  return snapshot;
}

TEST(Stores, TakeTheProfilesOfRandomNodesAndAlloyTellsTheirStacksApart) {
  AlloyStacks alloy;
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Snapshot snapshot = random_profile_node(random);
    const std::string bytes = served_profile(snapshot);
    const Message profile(bytes);
    expect_parca_takes(profile);
    expect_pyroscope_takes(bytes);
    alloy.add(profile);
    std::uint64_t live = 0;
    for (const Stack& stack : snapshot.stacks) live += stack.live_bytes;
    EXPECT_EQ(total_in_use(profile), live);
  }
  EXPECT_GT(alloy.names_at.size(), 300U);
}

TEST(Stores, TheExecutableIsTheFirstMappingAndAnAddressKeepsItsPlaceInIt) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 10, 1, {code_in("libc.so.6", "strdup", 0x99), code_in("app", "main", 0x1234)});
  const Message profile(gunzip(to_pprof(snapshot, View::kHeap)));
  expect_parca_takes(profile);
  const Message executable = profile.all(3).at(0);
  EXPECT_EQ(string_at(profile, executable.number(5)), "/opt/app");
  EXPECT_EQ(profile.all(4).at(1).number(3) - executable.number(2), 0x1234U);
}

TEST(Stores, ANodeOfTooManyStacksKeepsItsTotalAndThoseThatMatter) {
  Snapshot snapshot = server_snapshot();
  const Frames common = frames({"common"});
  for (int pid = 1; pid <= 2000; ++pid) {
    add_process(snapshot, pid, "worker");
    for (int count = 0; count < 9; ++count) add_stack(snapshot, 10 - count, 1, common);
  }
  add_stack(snapshot, 0, 0, frames({"churns"})).allocated_bytes = 1 << 20;
  const std::string bytes = served_profile(snapshot);
  expect_pyroscope_takes(bytes);
  const Message profile(bytes);
  EXPECT_EQ(total_in_use(profile), 2000U * 54);
  EXPECT_TRUE(contains(bytes, "churns"));
  EXPECT_TRUE(contains(bytes, "3001 small stacks are summed as [other stacks]"));
  EXPECT_EQ(Message(profile.parts.at(2).back()).packed(2).at(1), 0U) << "a sum of totals could fall";
  EXPECT_EQ(Message(gunzip(to_pprof(snapshot, View::kHeap))).parts.at(2).size(), 18'001U) << "a file has them all";
}

TEST(Stores, LongNamesFillAProfileOnlyToTheLimit) {
  Snapshot snapshot = server_snapshot();
  std::string name;
  while (name.size() < 3000) name += "\u20ac";
  for (int number = 0; number < 1000; ++number)
    add_stack(snapshot, 7, 1, {unplaced_frame(Language::kType, std::to_string(number) + name)});
  const std::string bytes = served_profile(snapshot);
  expect_pyroscope_takes(bytes);
  EXPECT_GT(bytes.size(), 1U << 20);
  EXPECT_EQ(total_in_use(Message(bytes)), 7000U);
}

TEST(PushedSeries, AreOneForEachProcessUnlessTheirLabelsAreTheSame) {
  Snapshot snapshot = server_snapshot();
  snapshot.processes.back().rank = 3;
  add_stack(snapshot, 10, 1, frames({"a"}));
  add_process(snapshot, 7, "");
  add_stack(snapshot, 10, 1, frames({"a"}));
  add_stack(snapshot, 10, 1, frames({"a"})).view = View::kResident;
  const std::vector<Series> apart = series_of(snapshot, {View::kHeap}, {{"zone", "b\xff"}});
  ASSERT_EQ(apart.size(), 2U);
  EXPECT_EQ(label_text(apart[0].labels),
            "[comm=server, pid=4242, rank=3, service_name=server, view=heap, zone=b\\xff]");
  EXPECT_EQ(label_text(apart[1].labels), "[pid=7, service_name=unknown, view=heap, zone=b\\xff]");

  const std::vector<Series> joined =
      series_of(snapshot, {View::kHeap}, {{"service_name", "shop"}, {"pid", ""}, {"comm", ""}, {"rank", ""}});
  ASSERT_EQ(joined.size(), 1U);
  EXPECT_EQ(label_text(joined[0].labels), "[service_name=shop, view=heap]");
  EXPECT_EQ(joined[0].samples.size(), 2U);
}

TEST(PushedSeries, AreOfTheWholeHeapWhereThatIsTraced) {
  const auto pushed = [](std::vector<View> traced, View usual) {
    return views_to_push({.views = std::move(traced)}, usual);
  };
  EXPECT_EQ(pushed({View::kHeap, View::kResident, View::kInferred, View::kGo}, View::kResident),
            (ViewSet{View::kInferred, View::kGo}));
  EXPECT_EQ(pushed({View::kHeap, View::kResident}, View::kHeap), ViewSet{View::kHeap});
  EXPECT_EQ(pushed({View::kResident, View::kGo}, View::kResident), ViewSet{View::kResident});
}

TEST(PushedSeries, CarryWhatWasAllocatedSinceTheStoreLastTookThem) {
  Snapshot snapshot = server_snapshot();
  Stack& stack = add_stack(snapshot, 10, 1, frames({"a"}));
  AllocatedSoFar so_far;
  const auto push = [&](std::uint64_t total, bool is_taken) {
    stack.allocated_bytes = total;
    std::vector<Series> all = series_of(snapshot, {View::kHeap}, {});
    so_far.forget_all_but(all);
    so_far.subtract_from(all.at(0));
    if (is_taken) so_far.note_taken(all[0]);
    return all[0].samples.at(0).allocated.bytes;
  };
  EXPECT_EQ(push(100, true), 100U);
  EXPECT_EQ(push(130, false), 30U);
  EXPECT_EQ(push(150, true), 50U);
  EXPECT_EQ(push(150, true), 0U);
}

std::string reading_of(Store store, long status, std::string headers, std::string body) {
  const auto refusal = protocol_of(store).refusal_in({status, std::move(headers), std::move(body)});
  return refusal ? refusal->kind + ": " + refusal->detail + (refusal->may_pass ? ", retry" : "") : "taken";
}

TEST(StoreAnswers, ParcasStatusIsInItsHeadersOrItsLastFrame) {
  using namespace std::string_literals;
  EXPECT_EQ(reading_of(Store::kParca, 200, "", "\0\0\0\0\0\x80\0\0\0\x10grpc-status: 0\r\n"s), "taken");
  EXPECT_EQ(reading_of(Store::kParca, 200, "", "\x80\0\0\0\x10grpc-status:14\r\n"s), "gRPC status 14: , retry");
  EXPECT_EQ(reading_of(Store::kParca, 200, "Grpc-Status: 3\r\nGrpc-Message: 5%25 is %zz%\r\n", ""),
            "gRPC status 3: 5% is %zz%");
  for (const std::string& body : {"<!doctype html>"s, "\0\xff\xff\xff\xff"s, "\x80\0\0"s, ""s})
    EXPECT_EQ(reading_of(Store::kParca, 200, "", body), "the answer is not Parca's: ");
}

TEST(StoreAnswers, PyroscopesErrorsAreJsonAndAWebPageIsNoSuccess) {
  EXPECT_EQ(reading_of(Store::kPyroscope, 200, "Content-Type: application/proto\r\n", ""), "taken");
  EXPECT_EQ(reading_of(Store::kPyroscope, 200, "Content-Type: text/html\r\n", "<p>"),
            "the answer is not Pyroscope's: ");
  EXPECT_EQ(reading_of(Store::kPyroscope, 429, "", R"({"message": "rate limit"})"), "HTTP 429: rate limit, retry");
  EXPECT_EQ(reading_of(Store::kPyroscope, 400, "", R"({"message": 5})"), "HTTP 400: ");
  EXPECT_EQ(reading_of(Store::kPyroscope, 404, "content-type: text/plain\r\n", "no page\n"), "HTTP 404: no page");
}

}  // namespace
}  // namespace livebytes::test
