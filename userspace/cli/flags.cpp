#include "cli/flags.h"

#include <fmt/format.h>

#include "base/config_file.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

namespace livebytes {
namespace {

Status apply(const ConfigEntry& entry, const Flags& flags) {
  for (const FlagGroup& group : flags) {
    for (const Flag& flag : group.flags) {
      if (!flag.name.ends_with("--" + entry.flag)) continue;
      if (entry.value.empty() && !flag.value_name.empty()) return Error(entry.flag + " has no value");
      const Status read = flag.read(entry.value.empty() ? "true" : entry.value);
      return read ? read : read.error().with_context(entry.flag);
    }
  }
  return Error("there is no setting '" + entry.flag + "'").with_hint("--help lists the flags, whose names they share");
}

}  // namespace

FlagReader size_into(const std::function<void(std::uint64_t)>& set, std::uint64_t limit) {
  return [set, limit](const std::string& text) -> Status {
    const std::uint64_t size = LB_TRY(parse_size(text));
    if (size > limit) return Error(text + " is more than the limit of " + format_bytes(limit));
    set(size);
    return {};
  };
}

FlagReader count_into(const std::function<void(std::uint64_t)>& set, std::uint64_t least, std::uint64_t most) {
  return [set, least, most](const std::string& text) -> Status {
    const auto count = parse_number<std::uint64_t>(trim(text));
    if (!count || *count < least || *count > most) {
      return Error(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
    }
    set(*count);
    return {};
  };
}

FlagReader duration_into(const std::function<void(Duration)>& set, Duration least) {
  return [set, least](const std::string& text) -> Status {
    const Duration duration = LB_TRY(parse_duration(text));
    if (duration < least) return Error(text + " is less than the limit of " + format_duration(least));
    set(duration);
    return {};
  };
}

FlagReader switch_into(const std::function<void(bool)>& set) {
  return [set](const std::string& text) -> Status {
    set(LB_TRY(choose(text, {"true", "false", "yes", "no", "on", "off", "1", "0"})) % 2 == 0);
    return {};
  };
}

FlagReader view_into(const std::function<void(View)>& set) {
  return [set](const std::string& text) -> Status {
    std::vector<std::string_view> names;
    names.reserve(kViews.size());
    for (const ViewInfo& info : kViews) names.push_back(info.name);
    set(View(kViews.at(LB_TRY(choose(text, names)))));
    return {};
  };
}

FlagReader text_into(std::vector<std::string>& texts) {
  return [&texts](const std::string& text) -> Status {
    if (text.empty()) return Error("it is empty");
    texts.push_back(text);
    return {};
  };
}

FlagReader word_into(std::string& word) {
  return [&word](const std::string& text) -> Status {
    if (text.empty()) return Error("it is empty");
    word = text;
    return {};
  };
}

FlagReader pid_into(std::vector<int>& pids) {
  return [&pids](const std::string& text) -> Status {
    const auto pid = parse_number<int>(text);
    if (!pid || *pid <= 0) return Error("'" + text + "' is not a pid");
    pids.push_back(*pid);
    return {};
  };
}

FlagReader each(const FlagReader& read) {
  return [read](const std::string& text) -> Status {
    std::string_view rest = text;
    do {
      LB_TRY(read(std::string(trim(take_field(rest, ',')))));
    } while (!rest.empty());
    return {};
  };
}

Result<std::size_t> choose(const std::string& text, const std::vector<std::string_view>& choices) {
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (choices[index] == lowercase(trim(text))) return index;
  }
  return Error(fmt::format("'{}' is not one of {}", text, fmt::join(choices, ", ")));
}

Flag config_flag() { return {"--config", "FILE", "Read flags from this file, one 'flag = value' a line"}; }

Status read_config_file(const std::string& path, const Flags& flags) {
  const auto entries = parse_config(LB_TRY(read_file(path, kMaxTypedFileBytes)));
  if (!entries) return entries.error().with_context(path);
  for (const ConfigEntry& entry : *entries) {
    const Status applied = apply(entry, flags);
    if (!applied) return applied.error().with_context(fmt::format("{}: line {}", path, entry.line));
  }
  return {};
}

}  // namespace livebytes
