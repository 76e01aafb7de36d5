#include "base/config_file.h"

#include <algorithm>

#include "base/text.h"
#include "base/text_file.h"

namespace livebytes {
namespace {

Result<std::string> parse_value(std::string_view text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    const std::size_t end = text.find(text.front(), 1);
    const std::string_view after = end == std::string_view::npos ? "?" : trim(text.substr(end + 1));
    if (!after.empty() && !after.starts_with('#')) return Error("the quotes do not enclose the whole value");
    return std::string(text.substr(1, end - 1));
  }
  return std::string(trim(text.substr(0, std::min(text.find(" #"), text.find("\t#")))));
}

}  // namespace

Result<std::vector<ConfigEntry>> parse_config(std::string_view text) {
  std::vector<ConfigEntry> entries;
  for (const TypedLine& line : typed_lines(text)) {
    const std::string place = "line " + std::to_string(line.number);
    std::string_view rest = line.text;
    rest.remove_prefix(std::min(rest.find_first_not_of('-'), rest.size()));
    const std::size_t end = std::min(rest.find_first_of("=: \t"), rest.size());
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
