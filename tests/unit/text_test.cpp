// Untrusted text, and sizes and durations as people write them.
#include "base/text.h"

#include <gtest/gtest.h>

#include <random>

#include "base/units.h"

namespace livebytes {
namespace {

using namespace std::chrono_literals;

std::string random_text(std::mt19937& random, std::string_view alphabet) {
  std::string text(random() % 24, ' ');
  for (char& byte : text) byte = alphabet[random() % alphabet.size()];
  return text;
}

template <typename T>
std::string outcome(const Result<T>& result) {
  return result ? "accepted" : result.error().message();
}

TEST(Printable, KeepsOrdinaryUnicode) { EXPECT_EQ(printable("größe 训练 🙂"), "größe 训练 🙂"); }

TEST(Printable, SpellsOutWhatWouldSteerATerminal) {
  EXPECT_EQ(printable(std::string_view("\x1b[2J\n\x7f\0", 7)), R"(\x1b[2J\x0a\x7f\x00)");
  EXPECT_EQ(printable("\xc2\x9b"), "\\u009b");
  EXPECT_EQ(printable("\xe2\x80\xae"), "\\u202e");
}

TEST(Printable, SpellsOutInvalidEncodingsByteByByte) {
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");                  // overlong
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // past Unicode
  EXPECT_EQ(printable("训\xe7\xbb"), R"(训\xe7\xbb)");              // cut, as the kernel cuts a comm
}

TEST(DisplayWidth, CountsColumnsRatherThanBytes) {
  EXPECT_EQ(display_width("a → b"), 5U);
  EXPECT_EQ(display_width("训练"), 4U);
  EXPECT_EQ(display_width("e\u0301"), 1U);
}

TEST(Shorten, KeepsBothEnds) {
  EXPECT_EQ(shorten("abcdefghijklmnop", 12), "abc...klmnop");
  EXPECT_EQ(shorten("abcdefghijkl", 12), "abcdefghijkl");
}

TEST(Shorten, AnyPrintableTextFitsAndStaysPrintable) {
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    const std::string text = printable(random_text(random, "ab\n\x80\x9b\xae\xc2\xe2\xe8\xf0\x9f"));
    const std::size_t width = random() % 40;
    const std::string cut = shorten(text, width);
    ASSERT_EQ(printable(text), text);
    ASSERT_EQ(printable(cut), cut);
    ASSERT_LE(display_width(cut), width);
  }
}

TEST(Trim, RemovesOnlyOuterSpace) {
  EXPECT_EQ(trim(" \ta b\n"), "a b");
  EXPECT_EQ(trim("  "), "");
}

TEST(ParseSize, EveryUnitIsAPowerOf1024) {
  for (const char* text : {"524288", "512k", "512KiB", " 512 kb ", "0.5M", ".5 MB", "524288 bytes"}) {
    ASSERT_EQ(outcome(parse_size(text)), "accepted");
    EXPECT_EQ(*parse_size(text), 524288U) << text;
  }
  EXPECT_EQ(*parse_size("1.5G"), 1610612736U);
}

TEST(ParseSize, StopsAt64Bits) {
  EXPECT_EQ(*parse_size("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(outcome(parse_size("18446744073709551616")), "'18446744073709551616' is too large");
  EXPECT_EQ(outcome(parse_size("16E")), "'16E' is too large");
  EXPECT_FALSE(parse_size(std::string(100, '9') + "E"));
}

TEST(ParseSize, SaysWhatIsWrong) {
  EXPECT_EQ(outcome(parse_size("-1")), "'-1' is negative");
  EXPECT_EQ(outcome(parse_size("0.5")), "'0.5' has a fraction of a byte");
  for (const std::string text : {"", ".", "k", "1x", "1k2", "1e3", "0x10", "1,5k", "1 2", "nan", "1.2.3k"}) {
    EXPECT_EQ(outcome(parse_size(text)), "'" + text + "' is not a size");
  }
}

TEST(ParseDuration, TakesUnitsSumsAndBareSeconds) {
  for (const char* text : {"90", "90s", "1m30s", " 1M 30S ", "1.5min", "90000ms", "0.025h"}) {
    ASSERT_EQ(outcome(parse_duration(text)), "accepted");
    EXPECT_EQ(*parse_duration(text), 90s) << text;
  }
  EXPECT_EQ(*parse_duration("0.1"), 100ms);
}

TEST(ParseDuration, SaysWhatIsWrong) {
  EXPECT_EQ(outcome(parse_duration("-5s")), "'-5s' is negative");
  EXPECT_EQ(outcome(parse_duration("99999d")), "'99999d' is too long");
  for (const std::string text : {"", "s", "1h30", "30s1m", "1s1s", "1 2ms", "5 parsecs", "1m-1s"}) {
    EXPECT_EQ(outcome(parse_duration(text)), "'" + text + "' is not a duration");
  }
}

TEST(Units, JunkIsRefusedOrInRange) {
  std::mt19937 random(2);
  for (int i = 0; i < 5000; ++i) {
    const std::string text = random_text(random, "0199. -kmshd\xff");
    const Result<Duration> duration = parse_duration(text);
    ASSERT_TRUE(!duration || *duration >= 0s) << text;
    ASSERT_EQ(printable(outcome(parse_size(text))), outcome(parse_size(text)));
  }
}

TEST(Units, WhatIsPrintedReadsBackNearlyEqual) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 5000; ++i) {
    const std::uint64_t value = random() >> (3 + random() % 61);
    const Result<std::uint64_t> size = parse_size(format_bytes(value));
    const Result<Duration> duration = parse_duration(format_duration(Duration(value)));
    ASSERT_TRUE(size && duration) << value;
    ASSERT_NEAR(*size, value, value * 0.005);
    ASSERT_LE(*duration, Duration(value));
    ASSERT_GE(*duration * 2, Duration(value));
  }
}

TEST(Units, RoundingCarriesIntoTheNextUnit) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(10239), "10.0 KiB");
  EXPECT_EQ(format_bytes((1 << 20) - 1), "1.00 MiB");
  EXPECT_EQ(format_bytes(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(format_count(12'045), "12,045");
  EXPECT_EQ(format_count(999'999'999), "1.00G");
  EXPECT_EQ(format_count(UINT64_MAX), "18.4E");
}

TEST(Units, DurationsShowTwoUnitsAtMost) {
  EXPECT_EQ(format_duration(250ms), "250ms");
  EXPECT_EQ(format_duration(1550ms), "1.5s");
  EXPECT_EQ(format_duration(125s), "2m05s");
  EXPECT_EQ(format_duration(52h + 1s), "2d04h");
}

}  // namespace
}  // namespace livebytes
