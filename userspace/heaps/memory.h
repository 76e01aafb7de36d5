// Reads a process's memory a window at a time: only pages that are in memory, and never a device's.
#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <functional>
#include <unordered_map>

#include "heaps/range_set.h"

namespace livebytes {

using Words = std::span<const std::uint64_t>;

inline constexpr std::uint64_t kWordBytes = 8;
// Linux maps nothing above this unless a program asks for it.
inline constexpr std::uint64_t kAddressLimit = 1ULL << 48;

constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t unit) { return value / unit * unit; }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return round_down(value + unit - 1, unit); }

// Shared with a thread that watches the reading.
struct ReadingProgress {
  std::atomic<std::uint64_t> bytes{0};
  std::atomic<bool> cancelled{false};
};

// Its own, and no file's.
inline bool is_anonymous(const Mapping& mapping) {
  return !mapping.shared && (mapping.inode == 0 || mapping.path == "/anon_hugepage" || mapping.path == "/dev/zero");
}

class Memory {
 public:
  // Both must outlive it.
  Memory(const ProcessImage& image, ReadingProgress& progress) : image_(image), progress_(progress) {}

  // Begins a pass: lists the mappings again, and forgets what it has read.
  Status refresh();
  // Once the process has gone or the reading is cancelled, every page seems absent and this tells why.
  [[nodiscard]] Status status() const { return status_; }

  [[nodiscard]] const ProcessImage& image() const { return image_; }
  [[nodiscard]] const std::vector<Mapping>& mappings() const { return mappings_; }
  [[nodiscard]] const Mapping* mapping_at(std::uint64_t address) const;
  // Its anonymous mappings, but for `too_large`.
  [[nodiscard]] const RangeSet& anonymous() const { return anonymous_; }
  // Mappings whose pages would take minutes just to list, such as a sanitizer's.
  [[nodiscard]] const RangeSet& too_large() const { return too_large_; }
  // Whether a page that was wanted in this pass was swapped out.
  [[nodiscard]] bool met_swap() const { return met_swap_; }

  // The words from an aligned address to the end of its window; none if its page is not in memory. They last until
  // the next window is read.
  Words words_from(std::uint64_t address) {
    const Words words = in_window(address);
    return words.empty() ? load_window(address) : words;
  }
  // The same, but it reads nothing.
  [[nodiscard]] Words in_window(std::uint64_t address) const {
    if (!window_range_.contains(address)) return {};
    return {&window_[(address - window_range_.start) / kWordBytes], (window_range_.end - address) / kWordBytes};
  }
  void forget_window();

  // Gives `visit` the address and the words of each part of an aligned range that is in memory.
  void for_each_stretch(AddressRange range, auto&& visit) {
    while (range.start < range.end) {
      Words words = words_from(range.start);
      words = words.first(std::min<std::uint64_t>(words.size(), range.size() / kWordBytes));
      if (!words.empty()) visit(range.start, words);
      range.start = words.empty() ? next_in_memory({round_down(range.start, kPageBytes) + kPageBytes, range.end})
                                  : range.start + words.size_bytes();
    }
  }

  // These read anew, and leave the window alone.
  bool read(std::uint64_t address, std::span<std::uint64_t> words);
  template <std::size_t Count>
  std::optional<std::array<std::uint64_t, Count>> read(std::uint64_t address) {
    std::array<std::uint64_t, Count> words{};
    return read(address, words) ? std::optional(words) : std::nullopt;
  }

  // The first address of the range whose page is in memory, or its end.
  std::uint64_t next_in_memory(AddressRange range);
  std::uint64_t bytes_in_memory(AddressRange range);
  PageState state_of(std::uint64_t address);

 private:
  // The process cannot change its mappings during a read, and this much stays in the CPU's cache.
  static constexpr std::uint64_t kWindowBytes = 64 << 10;
  static constexpr std::uint64_t kSurveyBytes = 2 << 20;

  Words load_window(std::uint64_t address);
  void survey(std::uint64_t start);
  [[nodiscard]] bool was_own(std::uint64_t address) const;

  const ProcessImage& image_;
  ReadingProgress& progress_;
  Status status_;
  std::vector<Mapping> mappings_;
  RangeSet anonymous_, too_large_;
  std::vector<AddressRange> devices_;
  bool met_swap_ = false;
  AddressRange surveyed_;
  std::array<PageState, kSurveyBytes / kPageBytes> pages_{};
  // Those that this pass has seen, by the start of their survey. It halves the cost of a small read.
  std::unordered_map<std::uint64_t, std::bitset<kSurveyBytes / kPageBytes>> own_pages_;
  AddressRange window_range_;
  std::vector<std::uint64_t> window_ = std::vector<std::uint64_t>(kWindowBytes / kWordBytes);
};

// Reading one can act on the device.
bool is_device(const Mapping& mapping);

}  // namespace livebytes
