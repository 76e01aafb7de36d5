// Something that makes the figures less than whole, and what to do about it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"

namespace livebytes {

struct Warning {
  std::string message;
  std::string remedy;

  bool operator==(const Warning&) const = default;
};

// How one warning begins. Verdicts allow for it, also in a recording, so its words must stay.
inline constexpr const char* kKernelFreesMissed = "the kernel view may show blocks that have been freed";

// `effect` leads in to the error's message, as in "cannot use libc.so.6".
inline Warning warning_from(const std::string& effect, const Error& error) {
  return {effect + ": " + error.message(), error.hint()};
}

// Adds it unless the list has it already, or is full.
template <typename Item>
void add_once(std::vector<Item>& items, std::type_identity_t<Item> item, std::size_t most = SIZE_MAX) {
  if (items.size() < most && std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

}  // namespace livebytes
