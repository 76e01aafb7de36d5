// Replays the inputs that fuzzing started from, and those with which it found a fault.
#include <gtest/gtest.h>

#include <filesystem>

#include "base/files.h"
#include "tests/fuzz/targets.h"

namespace livebytes::test {
namespace {

TEST(FuzzInputs, EveryKeptInputIsSurvived) {
  for (const fuzz::Target& target : fuzz::kTargets) {
    int inputs = 0;
    for (const auto& entry : std::filesystem::directory_iterator(
             std::filesystem::path(LIVEBYTES_TESTS_FOLDER "/fuzz/inputs") / target.name)) {
      const std::string bytes = read_file(entry.path(), 1 << 20).take();
      const std::vector<std::uint8_t> input(bytes.begin(), bytes.end());
      EXPECT_NO_THROW(target.run(input)) << entry.path();
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << target.name;
  }
}

}  // namespace
}  // namespace livebytes::test
