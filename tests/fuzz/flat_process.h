// A process that has one anonymous mapping, which begins with the given bytes.
#pragma once

#include <algorithm>

#include "base/byte_reader.h"
#include "process/process_image.h"

namespace livebytes::fuzz {

class FlatProcess : public ProcessImage {
 public:
  static constexpr std::uint64_t kStart = 0x100000;
  static constexpr std::uint64_t kBytes = 1 << 20;

  // The bytes must outlive it.
  explicit FlatProcess(Bytes bytes) : bytes_(bytes) {}

  [[nodiscard]] Result<std::vector<Mapping>> mappings() const override {
    return std::vector<Mapping>{{.start = kStart, .end = kStart + kBytes, .readable = true, .writable = true}};
  }
  [[nodiscard]] Result<UniqueFd> open_file(const Mapping& /*mapping*/) const override {
    return Error("it has no files");
  }
  [[nodiscard]] std::string root() const override { return "/proc/self/no-such-root"; }

  Status survey(std::uint64_t address, std::span<PageState> pages) const override {
    for (PageState& page : pages)
      page = std::exchange(address, address + kPageBytes) - kStart < kBytes ? PageState::kOwn : PageState::kAbsent;
    return {};
  }

  Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const override {
    const Bytes rest = bytes_.subspan(std::min<std::uint64_t>(address - kStart, bytes_.size()));
    std::fill(std::ranges::copy(rest.first(std::min(rest.size(), bytes.size())), bytes.begin()).out, bytes.end(), 0);
    return {};
  }

 private:
  Bytes bytes_;
};

}  // namespace livebytes::fuzz
