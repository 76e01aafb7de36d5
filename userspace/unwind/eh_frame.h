// Splits an .eh_frame section into its entries, as the Linux Standard Base describes them.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "abi/unwind.h"
#include "base/byte_reader.h"
#include "base/error.h"

namespace livebytes {

// What several functions share: a "common information entry".
struct CommonEntry {
  std::uint64_t code_alignment = 1;
  std::int64_t data_alignment = 1;
  std::uint64_t return_register = 0;
  std::uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool signal_frame = false;
  Bytes program;
};

// One run of code: a "frame description entry".
struct FrameEntry {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  const CommonEntry* common = nullptr;
  Bytes program;
  lb_rule rule{};  // of all its code, where it has no common entry
};

// Points into the section's bytes.
struct EhFrame {
  std::map<std::uint64_t, CommonEntry> commons;
  std::vector<FrameEntry> entries;  // ordered by start
  bool damaged = false;             // some entry could not be read
};

inline constexpr std::size_t kMaxFrameEntries = 4 << 20;

Result<EhFrame> parse_eh_frame(Bytes section, std::uint64_t address);

std::uint64_t read_encoded_pointer(ByteReader& reader, std::uint8_t encoding);

}  // namespace livebytes
