#include "base/config_file.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/text_file.h"

namespace livebytes {
namespace {

// A quote, and the two that a word processor turns it into.
using Quotes = std::array<std::string_view, 3>;
constexpr std::array kQuotes{Quotes{"\"", "\u201c", "\u201d"}, Quotes{"'", "\u2018", "\u2019"}};

bool take_quote(std::string_view& text, const Quotes& quotes) {
  const auto* quote = std::find_if(quotes.begin(), quotes.end(), [&](auto mark) { return text.starts_with(mark); });
  if (quote != quotes.end()) text.remove_prefix(quote->size());
  return quote != quotes.end();
}

// `text` follows an opening quote.
Result<std::string> parse_quoted(std::string_view text, const Quotes& quotes) {
  for (std::size_t end = 0; end < text.size(); ++end) {
    std::string_view after = text.substr(end);
    if (!take_quote(after, quotes)) continue;
    after = trim(after);
    if (after.empty() || after.starts_with('#')) return std::string(text.substr(0, end));
  }
  return Error("the quotes do not enclose the whole value");
}

Result<std::string> parse_value(std::string_view text) {
  for (const Quotes& quotes : kQuotes) {
    if (take_quote(text, quotes)) return parse_quoted(text, quotes);
  }
  return std::string(without_comment(text));
}

}  // namespace

Result<std::vector<ConfigEntry>> parse_config(std::string_view text) {
  std::vector<ConfigEntry> entries;
  for (const TypedLine& line : LB_TRY(typed_lines(text))) {
    const std::string place = "line " + std::to_string(line.number);
    std::string_view rest = line.text;
    rest.remove_prefix(std::min(rest.find_first_not_of('-'), rest.size()));
    const std::size_t end = std::min({rest.find_first_of("=: \t"), rest.find("\u00a0"), rest.size()});
    ConfigEntry entry{line.number, lowercase(rest.substr(0, end))};
    std::replace(entry.flag.begin(), entry.flag.end(), '_', '-');
    if (entry.flag.empty() || entry.flag.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") != std::string::npos) {
      return Error(place + ": this is not a setting").with_hint("write it like interval = 10s");
    }
    // In "listen :9851" the colon belongs to the value.
    const bool touches = end < rest.size() && rest[end] == ':';
    rest = trim(rest.substr(end));
    const bool separated = touches || rest.starts_with('=');
    auto value = parse_value(trim(rest.substr(separated ? 1 : 0)));
    if (!value) return value.error().with_context(place);
    if (separated && value->empty()) return Error(place + ": " + entry.flag + " has no value");
    entry.value = value.take();
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace livebytes
