// Folds demangled names. They come as text, from symbol tables and debug data alike, so it scans rather than demangles.
#include <array>
#include <optional>
#include <span>

#include "base/text.h"
#include "model/language.h"

namespace livebytes {
namespace {

// Operators whose symbols look like brackets, longest first.
constexpr std::array<std::string_view, 12> kBracketOperators{"<=>", "<<=", ">>=", "->*", "()", "<<",
                                                             ">>",  "<=",  ">=",  "->",  "<",  ">"};
constexpr std::array<std::string_view, 5> kQualifiers{" const", " volatile", " &&", " &", " noexcept"};

bool in_identifier(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         letter == '_';
}

class NameFolder {
 public:
  explicit NameFolder(std::string_view name) : name_(name) {}

  std::optional<std::string> fold() {
    while (!rest().empty()) {
      if (!step()) return std::nullopt;
    }
    return std::string(trim(folded_));
  }

 private:
  [[nodiscard]] std::string_view rest() const { return name_.substr(at_); }

  bool take(std::string_view text) {
    if (!rest().starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  bool take_any(std::span<const std::string_view> texts) {
    for (const std::string_view text : texts) {
      if (take(text)) return true;
    }
    return false;
  }

  bool take_operator() {
    constexpr std::string_view kKeyword = "operator";
    if (!rest().starts_with(kKeyword) || (at_ > 0 && in_identifier(name_[at_ - 1]))) return false;
    if (rest().size() > kKeyword.size() && in_identifier(rest()[kKeyword.size()])) return false;
    at_ += kKeyword.size();
    take_any(kBracketOperators);
    return true;
  }

  // The skip functions start at an opening bracket, and fail if it is never closed.
  bool skip_brackets(char open, char close) {
    for (std::size_t depth = 0; !rest().empty();) {
      const char next = name_[at_++];
      if (next == open) ++depth;
      if (next == close && --depth == 0) return true;
    }
    return false;
  }

  bool skip_template_arguments() {
    for (std::size_t depth = 0; !rest().empty();) {
      if (take_operator() || take("->")) continue;
      if (rest().starts_with('(')) {
        if (!skip_brackets('(', ')')) return false;
        take_any(std::array<std::string_view, 2>{"<<", "<"});  // an expression, as in "(1)<(2)"
        continue;
      }
      const char next = name_[at_++];
      if (next == '<') ++depth;
      if (next == '>' && --depth == 0) return true;
    }
    return false;
  }

  bool skip_parameters() {
    // Only templates are spelled with their return type.
    if (folded_.ends_with("<>")) {
      folded_.erase(0, name_start_);
      name_start_ = 0;
    }
    in_operator_ = false;
    if (!skip_brackets('(', ')')) return false;
    while (take_any(kQualifiers)) {
    }
    return true;
  }

  // A function that returns a pointer to a function or array is named in the middle: "void (*handler<int>(int))(int)".
  bool enter_declarator() {
    const std::size_t inside = at_ + std::string_view(" (*").size();
    if (!skip_brackets('(', ')')) return false;
    *this = NameFolder(name_.substr(inside, at_ - 1 - inside));
    return true;
  }

  bool step() {
    const std::size_t start = at_;
    if (take("(anonymous namespace)")) {
      folded_ += "{anonymous}";
      return true;
    }
    if (take_operator()) {
      folded_ += name_.substr(start, at_ - start);
      in_operator_ = true;
      return true;
    }
    if (rest().starts_with("[abi:") || rest().starts_with("[clone ")) return skip_brackets('[', ']');
    if (rest().starts_with(" (*") || rest().starts_with(" (&")) return enter_declarator();
    // Go writes methods as "main.(*Server).Run".
    if (rest().starts_with('(') && !folded_.ends_with('.')) return skip_parameters();
    // A bracket that follows no name is a name itself: "<lambda(int)>", or Rust's "<T as Trait>::method".
    if (rest().starts_with('<') && !folded_.empty() && !folded_.ends_with("::")) {
      folded_ += "<>";
      return skip_template_arguments();
    }
    folded_ += name_[at_++];
    if (folded_.ends_with(' ') && !in_operator_) name_start_ = folded_.size();
    return true;
  }

  std::string_view name_;
  std::size_t at_ = 0;
  std::string folded_;
  std::size_t name_start_ = 0;  // in folded_, past what may be a return type
  bool in_operator_ = false;    // whose name may hold spaces: "operator unsigned long"
};

}  // namespace

std::string fold_name(std::string_view function) {
  std::optional<std::string> folded = NameFolder(function).fold();
  return folded && !folded->empty() ? std::move(*folded) : std::string(function);
}

}  // namespace livebytes
