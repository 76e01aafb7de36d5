#include "symbols/jit_frames.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

// "JS:*name file:line:column", where the mark tells which compiler made the code. Unset for any other name.
std::optional<std::string_view> after_javascript_tag(std::string_view name) {
  constexpr std::string_view kTags[] = {"JS", "LazyCompile", "Function", "InterpretedFunction", "Script", "Eval"};
  const std::size_t colon = name.find(':');
  if (colon == std::string_view::npos || std::ranges::count(kTags, name.substr(0, colon)) == 0 || !contains(name, " "))
    return std::nullopt;
  return name.substr(std::min(name.find_first_not_of("*~^+'", colon + 1), name.size()));
}

void read_javascript(std::string_view text, Frame& frame) {
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t colon = text.rfind(':');
    const auto number =
        colon == std::string_view::npos ? std::nullopt : parse_number<std::uint32_t>(text.substr(colon + 1));
    if (!number) break;
    frame.line = *number;
    text = text.substr(0, colon);
  }
  // A getter's name and a path may both have spaces.
  const std::size_t space = std::min({text.find(" /"), text.find(" file:"), text.rfind(' ')});
  const std::string_view name = text.substr(0, space);
  frame.function = name.empty() ? "(anonymous)" : name;
  if (space != std::string_view::npos) frame.file = text.substr(space + 1);
  if (frame.file.starts_with("file://")) frame.file.erase(0, std::string_view("file://").size());
}

// "pkg.Class.method" of "void pkg.Class.method(int)". Empty for any other name.
std::string_view java_method_in(std::string_view name) {
  const std::size_t space = name.find(' ');
  const std::size_t bracket = name.find('(');
  if (!name.ends_with(')') || bracket == std::string_view::npos || space > bracket) return {};
  const std::string_view method = name.substr(space + 1, bracket - space - 1);
  return contains(method, ".") && !contains_any(method, {" ", "::"}) ? method : std::string_view();
}

// A hidden class, such as a lambda's, has an address in its name.
std::string without_class_address(std::string_view method) {
  const std::size_t start = method.find("/0x");
  if (start == std::string_view::npos) return std::string(method);
  return std::string(method.substr(0, start)).append(method.substr(std::min(method.find('.', start), method.size())));
}

}  // namespace

Language language_of_jit_name(std::string_view name) {
  return after_javascript_tag(name)     ? Language::kJavaScript
         : java_method_in(name).empty() ? Language::kNative
                                        : Language::kJava;
}

Frame jit_frame(std::string_view name, Language language, std::uint64_t address) {
  Frame frame{.language = language, .function = std::string(name), .address = address};
  if (const auto text = after_javascript_tag(name)) {
    read_javascript(*text, frame);
  } else if (const std::string_view method = java_method_in(name); !method.empty()) {
    frame.function = without_class_address(method);
  } else if (language == Language::kJava && name == "Interpreter") {
    frame.function = kInterpretedFrame;
  }
  return frame;
}

}  // namespace livebytes
