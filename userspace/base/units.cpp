#include "base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/text.h"

namespace livebytes {
namespace {

// Holds the product of any two 64-bit numbers.
using Wide = unsigned __int128;
constexpr Wide kTooLarge = Wide{1} << 64;

struct Unit {
  std::string_view names;  // each between spaces, so that two spaces name a bare number
  std::uint64_t scale;
};

constexpr std::array kSizeUnits{
    Unit{"  b byte bytes ", 1},        Unit{" k kb ki kib ", 1ULL << 10}, Unit{" m mb mi mib ", 1ULL << 20},
    Unit{" g gb gi gib ", 1ULL << 30}, Unit{" t tb ti tib ", 1ULL << 40}, Unit{" p pb pi pib ", 1ULL << 50},
    Unit{" e eb ei eib ", 1ULL << 60},
};

constexpr std::uint64_t kSecond = 1'000'000'000;
constexpr std::array kTimeUnits{
    Unit{" ns ", 1},
    Unit{" us ", 1'000},
    Unit{" ms ", 1'000'000},
    Unit{"  s sec secs second seconds ", kSecond},
    Unit{" m min mins minute minutes ", 60 * kSecond},
    Unit{" h hr hrs hour hours ", 3'600 * kSecond},
    Unit{" d day days ", 86'400 * kSecond},
};

std::string_view take_between(std::string_view& text, char low, char high) {
  std::size_t size = 0;
  while (size < text.size() && text[size] >= low && text[size] <= high) ++size;
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

struct Quantity {
  Wide value;  // in the smallest unit, rounded down; at most kTooLarge
  std::uint64_t scale;
  bool bare;
};

// Takes a decimal number and its unit off the front of lowercase text. Integers keep "0.1s" and 2^64 - 1 exact.
std::optional<Quantity> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const std::string_view whole = take_between(text, '0', '9');
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take_between(text, '0', '9');
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;
  text = trim(text);
  const std::string_view name = take_between(text, 'a', 'z');
  text = trim(text);
  const std::string word = fmt::format(" {} ", name);
  const auto unit = std::find_if(units.begin(), units.end(),
                                 [&](const Unit& each) { return each.names.find(word) != std::string_view::npos; });
  if (unit == units.end()) return std::nullopt;

  Wide value = 0;
  for (const char digit : whole) value = std::min(value * 10 + (digit - '0'), kTooLarge);
  Wide part = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    part = (part + Wide{unit->scale} * (*digit - '0')) / 10;
  }
  return Quantity{std::min(value * unit->scale + part, kTooLarge), unit->scale, name.empty()};
}

Error refuse(std::string_view text, std::string_view problem, const char* examples) {
  return Error(fmt::format("'{}' {}", printable(text), problem)).with_hint(examples);
}

// Three significant digits, or four from 1,000 up.
std::string round_for_reading(double value) {
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  constexpr const char* kExamples = "write a size like 4096, 512KiB or 1.5G";
  const std::string lower = lowercase(trim(text));
  if (lower.starts_with('-')) return refuse(text, "is negative", kExamples);
  std::string_view rest = lower;
  const std::optional<Quantity> size = take_quantity(rest, kSizeUnits);
  if (!size || !rest.empty()) return refuse(text, "is not a size", kExamples);
  if (size->value >= kTooLarge) return refuse(text, "is too large", "a size must be under 16 EiB");
  // Most likely a forgotten unit, and 0 often means "off".
  if (size->scale == 1 && lower.find('.') != std::string::npos) {
    return refuse(text, "has a fraction of a byte", kExamples);
  }
  return static_cast<std::uint64_t>(size->value);
}

Result<Duration> parse_duration(std::string_view text) {
  constexpr const char* kExamples = "write a duration like 100ms, 90s, 1m30s or 2h";
  const std::string lower = lowercase(trim(text));
  if (lower.starts_with('-')) return refuse(text, "is negative", kExamples);
  std::string_view rest = lower;
  Wide total = 0;
  std::uint64_t last_scale = 0;
  do {
    const std::optional<Quantity> part = take_quantity(rest, kTimeUnits);
    if (!part) return refuse(text, "is not a duration", kExamples);
    // "1h30" could mean minutes or seconds, so every part of a sum needs its unit, in falling order.
    const bool first = last_scale == 0;
    const bool in_place = part->bare ? first && rest.empty() : first || part->scale < last_scale;
    if (!in_place) return refuse(text, "is not a duration", kExamples);
    total += part->value;
    last_scale = part->scale;
  } while (!rest.empty());
  // Half the range is left free, so that a deadline of now plus a duration cannot overflow.
  constexpr Wide kLongest = Wide{kSecond} * 86'400 * 36'525;
  if (total > kLongest) return refuse(text, "is too long", "a duration can be 100 years at most");
  return Duration(static_cast<Duration::rep>(total));
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kNames{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1023.5; ++unit) value /= 1024;
  return fmt::format("{} {}", round_for_reading(value), kNames.at(unit));
}

std::string format_duration(Duration duration) {
  using namespace std::chrono_literals;
  if (duration <= 0s) return "0s";
  if (duration < 1us) return fmt::format("{}ns", duration / 1ns);
  if (duration < 1ms) return fmt::format("{}us", duration / 1us);
  if (duration < 1s) return fmt::format("{}ms", duration / 1ms);
  if (const auto tenths = duration / 100ms % 10; duration < 10s && tenths != 0) {
    return fmt::format("{}.{}s", duration / 1s, tenths);
  }
  if (duration < 1min) return fmt::format("{}s", duration / 1s);
  if (duration < 1h) return fmt::format("{}m{:02}s", duration / 1min, duration / 1s % 60);
  if (duration < 24h) return fmt::format("{}h{:02}m", duration / 1h, duration / 1min % 60);
  return fmt::format("{}d{:02}h", duration / 24h, duration / 1h % 24);
}

std::string format_count(std::uint64_t count) {
  if (count < 1'000) return std::to_string(count);
  if (count < 1'000'000) return fmt::format("{},{:03}", count / 1'000, count % 1'000);
  constexpr std::string_view kNames = "MGTPE";
  double value = static_cast<double>(count) / 1e6;
  std::size_t unit = 0;
  for (; value >= 999.5; ++unit) value /= 1000;
  return round_for_reading(value) + kNames.at(unit);
}

std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural_ending) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : plural_ending);
}

}  // namespace livebytes
