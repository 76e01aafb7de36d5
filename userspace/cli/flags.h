// Flags as data, so that the command line and the config file read them alike.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "model/view.h"

namespace livebytes {

using Reader = std::function<Status(const std::string&)>;

struct Flag {
  std::string name;        // "--pid", or "-p,--pid"
  std::string value_name;  // empty for a switch, which reads "true" or "false"
  std::string help;
  Reader read;
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

using Flags = std::vector<FlagGroup>;

Reader size_into(const std::function<void(std::uint64_t)>& set, std::uint64_t limit = UINT64_MAX);
Reader count_into(const std::function<void(std::uint64_t)>& set, std::uint64_t least, std::uint64_t most);
Reader duration_into(const std::function<void(Duration)>& set, Duration least = {});
Reader switch_into(const std::function<void(bool)>& set);
Reader view_into(const std::function<void(View)>& set);
Reader text_into(std::vector<std::string>& texts);
Reader pid_into(std::vector<int>& pids);
// Reads each item of a list that is separated by commas.
Reader each(const Reader& read);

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
