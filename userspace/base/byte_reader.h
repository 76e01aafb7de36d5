// Reads little-endian values from untrusted bytes. Past the end it yields zeros and remembers that it failed.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace livebytes {

using Bytes = std::span<const std::uint8_t>;

class ByteReader {
 public:
  // `address` is where the first byte lies in memory, for values that are relative to their own place.
  explicit ByteReader(Bytes bytes, std::uint64_t address = 0) : rest_(bytes), address_(address) {}

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::uint64_t address() const { return address_; }
  [[nodiscard]] Bytes rest() const { return rest_; }
  void fail() {
    failed_ = true;
    rest_ = {};
  }

  Bytes take(std::uint64_t count) {
    if (count > rest_.size()) {
      fail();
      return {};
    }
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    address_ += count;
    return taken;
  }

  ByteReader take_reader(std::uint64_t count) {
    const std::uint64_t start = address_;
    return ByteReader(take(count), start);
  }

  template <typename T>
  T read() {
    T value{};
    const Bytes bytes = take(sizeof(T));
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }

  std::uint64_t uleb() { return leb(false); }
  std::int64_t sleb() { return static_cast<std::int64_t>(leb(true)); }

  std::string_view c_string() {
    const auto* start = reinterpret_cast<const char*>(rest_.data());
    const std::string_view text(start, rest_.empty() ? 0 : strnlen(start, rest_.size()));
    take(text.size() + 1);
    return text;
  }

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = read<std::uint8_t>();
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte & 0x80) continue;
      if (is_signed && (byte & 0x40) && shift + 7 < 64) value |= ~0ULL << (shift + 7);
      return value;
    }
    fail();
    return 0;
  }

  Bytes rest_;
  std::uint64_t address_;
  bool failed_ = false;
};

}  // namespace livebytes
