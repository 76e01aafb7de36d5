#include "base/error.h"

#include <system_error>

namespace livebytes {

Error Error::from_errno(int code, const std::string& action) {
  Error error("cannot " + action + ": " + std::generic_category().message(code));
  error.code_ = code;
  return error;
}

Error Error::with_hint(std::string hint) const {
  Error error = *this;
  error.hint_ = std::move(hint);
  return error;
}

Error Error::with_context(const std::string& context) const {
  Error error = *this;
  error.message_ = context + ": " + message_;
  return error;
}

std::string Error::text() const { return hint_.empty() ? message_ : message_ + "; " + hint_; }

}  // namespace livebytes
