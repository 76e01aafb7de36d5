// A key that was pressed.
#pragma once

#include <cstdint>
#include <variant>

namespace livebytes {

enum class NamedKey : std::uint8_t {
  kUp,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kEnter,
  kEscape,
  kBackspace,
  kTab,
  kBackTab,
};

using Key = std::variant<NamedKey, char32_t>;

}  // namespace livebytes
