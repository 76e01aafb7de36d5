// Errors that say what failed, on what and what to do, and a result type that must be checked.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace livebytes {

class Error {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}
  static Error from_errno(int code, const std::string& action);

  // A lack of descriptors can strike any call, and keeps its own hint.
  [[nodiscard]] Error with_hint(std::string hint) const;
  [[nodiscard]] Error with_context(const std::string& context) const;

  // The errno value behind the error, or 0.
  [[nodiscard]] int code() const { return code_; }
  [[nodiscard]] const std::string& message() const { return message_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }
  // The message and the hint on one line.
  [[nodiscard]] std::string text() const;

 private:
  std::string message_;
  std::string hint_;
  int code_ = 0;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }
  T take() { return std::move(**this); }

 private:
  std::variant<T, Error> state_;
};

// The result of an action with no value: `return {};` is success.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  [[nodiscard]] const Error& error() const { return error_.value(); }
  void take() const {}

 private:
  std::optional<Error> error_;
};

// Yields the value of a Result or Status, or returns its error from the enclosing function.
#define LB_TRY(...) LB_TRY_NUMBERED(__COUNTER__, __VA_ARGS__)
#define LB_TRY_NUMBERED(number, ...) LB_TRY_NAMED(number, __VA_ARGS__)
#define LB_TRY_NAMED(number, ...)                     \
  ({                                                  \
    auto tried##number = (__VA_ARGS__);               \
    if (!tried##number) return tried##number.error(); \
    tried##number.take();                             \
  })

}  // namespace livebytes
