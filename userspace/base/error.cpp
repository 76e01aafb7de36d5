#include "base/error.h"

#include <sys/resource.h>

#include <cerrno>
#include <system_error>

namespace livebytes {
namespace {

// Empty for any other cause.
std::string hint_on_descriptors(int code) {
  if (code == ENFILE) return "the machine has run out of file descriptors, so raise fs.file-max";
  rlimit limit{};
  if (code != EMFILE || getrlimit(RLIMIT_NOFILE, &limit) != 0) return "";
  return "livebytes has run out of file descriptors, so raise its limit of " + std::to_string(limit.rlim_cur) +
         " (ulimit -n, or LimitNOFILE= for a service)";
}

}  // namespace

Error Error::from_errno(int code, const std::string& action) {
  Error error("cannot " + action + ": " + std::generic_category().message(code));
  error.code_ = code;
  error.hint_ = hint_on_descriptors(code);
  return error;
}

Error Error::with_hint(std::string hint) const {
  Error error = *this;
  if (code_ != EMFILE && code_ != ENFILE) error.hint_ = std::move(hint);
  return error;
}

Error Error::with_context(const std::string& context) const {
  Error error = *this;
  error.message_ = context + ": " + message_;
  return error;
}

std::string Error::text() const { return hint_.empty() ? message_ : message_ + "; " + hint_; }

}  // namespace livebytes
