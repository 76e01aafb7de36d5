// A section's bytes in memory of our own, which nothing that happens to the file can change or take away.
#pragma once

#include <memory>

#include "base/byte_reader.h"
#include "elf/elf_file.h"

namespace livebytes {

// The most that the compressed sections of one file may come to.
inline constexpr std::uint64_t kMaxInflatedBytes = 2ULL << 30;

// All of it has addresses from the start, but a part reads as zeros and takes no memory until it is loaded. A page of
// zeros follows it, which ends any string. A compressed section is loaded whole.
class SectionCopy {
 public:
  // The file must outlive the result. What is unpacked is taken from `inflation_left`.
  static Result<std::shared_ptr<SectionCopy>> open(const ElfFile& file, const Section& section,
                                                   std::uint64_t& inflation_left);
  SectionCopy(const SectionCopy&) = delete;
  SectionCopy& operator=(const SectionCopy&) = delete;
  ~SectionCopy();

  [[nodiscard]] Bytes bytes() const { return {start_, size_}; }
  // `part` lies within `bytes`. If it cannot be read it stays zeros, and `failure` says why.
  void load(Bytes part);
  // Gives back the memory of all that was loaded, if that is more than `most_bytes` and can be read again.
  void trim(std::uint64_t most_bytes);
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  SectionCopy(const ElfFile& file, const Section& section) : file_(file), section_(section) {}
  Status reserve(std::uint64_t size);
  Status unpack(std::uint64_t& inflation_left);
  Status read_blocks(std::uint64_t first, std::uint64_t end);

  const ElfFile& file_;
  const Section& section_;
  std::uint8_t* start_ = nullptr;
  std::uint64_t size_ = 0;
  std::vector<bool> loaded_blocks_;  // empty if it was unpacked
  std::uint64_t loaded_bytes_ = 0;
  std::optional<Error> failure_;
};

}  // namespace livebytes
