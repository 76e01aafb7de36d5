#include "unwind/eh_frame.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>

#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::uint8_t kFormatBits = 0x0f;
constexpr std::uint8_t kBaseBits = 0x70;
constexpr std::uint32_t kLongLength = 0xffffffff;

std::uint64_t read_format(ByteReader& reader, std::uint8_t format) {
  switch (format) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return reader.read<std::uint64_t>();
    case DW_EH_PE_udata4:
      return reader.read<std::uint32_t>();
    case DW_EH_PE_sdata4:
      return reader.read<std::int32_t>();
    case DW_EH_PE_udata2:
      return reader.read<std::uint16_t>();
    case DW_EH_PE_sdata2:
      return reader.read<std::int16_t>();
    case DW_EH_PE_uleb128:
      return reader.uleb();
    case DW_EH_PE_sleb128:
      return reader.sleb();
    default:
      reader.fail();
      return 0;
  }
}

std::optional<CommonEntry> parse_common(ByteReader reader) {
  CommonEntry common;
  const auto version = reader.read<std::uint8_t>();
  const std::string_view augmentation = reader.c_string();
  common.code_alignment = reader.uleb();
  common.data_alignment = reader.sleb();
  common.return_register = version == 1 ? reader.read<std::uint8_t>() : reader.uleb();
  common.has_augmentation_data = augmentation.starts_with('z');
  if ((version != 1 && version != 3) || (!augmentation.empty() && !common.has_augmentation_data)) return std::nullopt;

  ByteReader data = reader.take_reader(common.has_augmentation_data ? reader.uleb() : 0);
  for (const char letter : augmentation) {
    if (letter == 'R') common.pointer_encoding = data.read<std::uint8_t>();
    if (letter == 'L') data.take(1);
    if (letter == 'P') read_format(data, data.read<std::uint8_t>() & kFormatBits);
    if (letter == 'S') common.signal_frame = true;
  }
  common.program = reader.rest();
  if (reader.failed() || data.failed()) return std::nullopt;
  return common;
}

std::optional<FrameEntry> parse_entry(ByteReader reader, const CommonEntry& common) {
  FrameEntry entry{.start = read_encoded_pointer(reader, common.pointer_encoding), .common = &common};
  entry.end = entry.start + read_format(reader, common.pointer_encoding & kFormatBits);
  if (common.has_augmentation_data) reader.take(reader.uleb());
  entry.program = reader.rest();
  if (reader.failed() || entry.end < entry.start) return std::nullopt;
  return entry;
}

}  // namespace

std::uint64_t read_encoded_pointer(ByteReader& reader, std::uint8_t encoding) {
  const std::uint64_t place = reader.address();
  const std::uint64_t value = read_format(reader, encoding & kFormatBits);
  if ((encoding & kBaseBits) == DW_EH_PE_pcrel) return place + value;
  if ((encoding & kBaseBits) != DW_EH_PE_absptr) reader.fail();
  return value;
}

Result<EhFrame> parse_eh_frame(Bytes section, std::uint64_t address) {
  EhFrame frame;
  ByteReader reader(section, address);
  for (std::size_t count = 0; !reader.done(); ++count) {
    if (count > kMaxFrameEntries) {
      return Error("its unwind information has more than the limit of " + format_count(kMaxFrameEntries) + " entries");
    }
    const std::uint64_t start = reader.address();
    std::uint64_t length = reader.read<std::uint32_t>();
    if (length == 0) break;
    if (length == kLongLength) length = reader.read<std::uint64_t>();
    ByteReader body = reader.take_reader(length);
    const std::uint64_t place = body.address();
    const auto distance_to_common = body.read<std::uint32_t>();
    if (distance_to_common == 0) {
      if (const auto common = parse_common(body)) frame.commons.emplace(start, *common);
      continue;
    }
    const auto common = frame.commons.find(place - distance_to_common);
    const auto entry = common == frame.commons.end() ? std::nullopt : parse_entry(body, common->second);
    frame.damaged |= !entry;
    if (entry && entry->start != entry->end) frame.entries.push_back(*entry);
  }
  frame.damaged |= reader.failed();
  std::sort(frame.entries.begin(), frame.entries.end(),
            [](const FrameEntry& left, const FrameEntry& right) { return left.start < right.start; });
  return frame;
}

}  // namespace livebytes
