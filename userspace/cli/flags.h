// Flags as data, so that the command line and the config file read them alike.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "model/view.h"

namespace livebytes {

using FlagReader = std::function<Status(const std::string&)>;

struct Flag {
  std::string name;        // "--pid", or "-p,--pid"
  std::string value_name;  // empty for a switch, which reads "true" or "false"
  std::string help;
  FlagReader read;
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

using Flags = std::vector<FlagGroup>;

FlagReader size_into(const std::function<void(std::uint64_t)>& set, std::uint64_t limit = UINT64_MAX);
FlagReader count_into(const std::function<void(std::uint64_t)>& set, std::uint64_t least, std::uint64_t most);
FlagReader duration_into(const std::function<void(Duration)>& set, Duration least = {});
FlagReader switch_into(const std::function<void(bool)>& set);
FlagReader view_into(const std::function<void(View)>& set);
FlagReader text_into(std::vector<std::string>& texts);
// Refuses an empty one: an unset shell variable must not quietly turn TLS or the token off.
FlagReader word_into(std::string& word);
FlagReader pid_into(std::vector<int>& pids);
// Reads each item of a list that is separated by commas.
FlagReader each(const FlagReader& read);

// The position of `text`, in any case, among `choices`.
Result<std::size_t> choose(const std::string& text, const std::vector<std::string_view>& choices);

template <typename T>
auto set(T& place) {
  return [&place](auto value) { place = static_cast<T>(value); };
}

// Every command has it. It has no reader, as it is read before the others.
Flag config_flag();
Status read_config_file(const std::string& path, const Flags& flags);

}  // namespace livebytes
