// Files that people type read the same however they were saved, and their values stay as they were typed.
#include <gtest/gtest.h>

#include "base/config_file.h"
#include "base/text_file.h"
#include "base/units.h"

namespace livebytes {
namespace {

using namespace std::literals;

TEST(TypedLines, AreTheSameHoweverTheFileWasSaved) {
  for (const std::string_view bytes : {"#\na\n\n b"sv, "\xef\xbb\xbf;\r\na\r\n\r\nb \r\n"sv, "\ra\r\rb\r"sv,
                                       "\xff\xfe\n\0a\0\n\0\n\0b\0"sv, "\xfe\xff\0\n\0a\0\n\0\n\0b"sv}) {
    std::string found;
    for (const TypedLine& line : typed_lines(bytes).take()) found += std::to_string(line.number) + line.text;
    EXPECT_EQ(found, "2a4b");
  }
}

TEST(Config, ReadsEachWayToWriteASetting) {
  const auto entries = parse_config("top = 5 # few\n--Max_Stacks: 9\nlisten :9851\ncomm = \u201ca #b\u201d\nall\n");
  ASSERT_TRUE(entries);
  std::string found;
  for (const ConfigEntry& entry : *entries) found += entry.flag + "=" + entry.value + "|";
  EXPECT_EQ(found, "top=5|max-stacks=9|listen=:9851|comm=a #b|all=|");
}

TEST(Config, NamesTheLineOfAnError) {
  for (const std::string line : {"[trace]", "top =", "= 5", "comm = 'a", "comm = 'a' b"}) {
    const auto entries = parse_config("# settings\n" + line);
    ASSERT_FALSE(entries) << line;
    EXPECT_TRUE(entries.error().message().starts_with("line 2")) << entries.error().message();
  }
}

std::string value_in(const std::string& line) {
  const auto entries = parse_config(line);
  return entries ? entries->at(0).value : entries.error().text();
}

TEST(Config, NeverRewritesAValue) {
  for (const std::string value : {"Bob\u2019s.json", "a\u00a0b", "say \u201chi\u201d", "caf\xe9"}) {
    EXPECT_EQ(value_in("output = " + value), value);
    EXPECT_EQ(value_in("output = '" + value + "' # quoted"), value);
  }
}

TEST(Config, ANoBreakSpaceSeparatesAsASpaceDoes) {
  EXPECT_EQ(value_in("\u00a0top\u00a0=\u00a05\u00a0# few"), "5");
  EXPECT_EQ(value_in("top\u00a05"), "5");
  EXPECT_EQ(*parse_size(value_in("sample = 512\u00a0KiB")), 512U << 10);
}

TEST(Config, BrokenUtf16IsRefusedAtItsPlace) {
  EXPECT_EQ(value_in("\xff\xfe#\0\0\xd8#\0"s), "it begins as UTF-16, but is not from byte 4 on; save it as UTF-8");
}

}  // namespace
}  // namespace livebytes
