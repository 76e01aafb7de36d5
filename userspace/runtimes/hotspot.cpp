#include "runtimes/hotspot.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "elf/symbol_table.h"
#include "runtimes/perf_data.h"

namespace livebytes {
namespace {

// The first three are the addresses of static fields.
struct HotSpotFields {
  std::uint64_t heap = 0, counters_start = 0, counters_end = 0;
  std::uint64_t reserved_range = 0;  // its offset in the heap: the start, and the size in words
};

constexpr std::pair<std::string_view, std::uint64_t HotSpotFields::*> kWantedFields[] = {
    {"Universe::_collectedHeap", &HotSpotFields::heap},
    {"PerfMemory::_start", &HotSpotFields::counters_start},
    {"PerfMemory::_top", &HotSpotFields::counters_end},
    {"CollectedHeap::_reserved", &HotSpotFields::reserved_range},
};

constexpr std::string_view kTableSymbols[] = {"gHotSpotVMStructs",
                                              "gHotSpotVMStructEntryArrayStride",
                                              "gHotSpotVMStructEntryTypeNameOffset",
                                              "gHotSpotVMStructEntryFieldNameOffset",
                                              "gHotSpotVMStructEntryOffsetOffset",
                                              "gHotSpotVMStructEntryAddressOffset"};
using TableWords = std::array<std::uint64_t, std::size(kTableSymbols)>;

std::uint64_t word_in(Memory& memory, std::uint64_t address) {
  const auto words = memory.read<1>(address);
  return words ? words->front() : 0;
}

// Where the counters are a file, the kernel may drop its pages from the process, which must not be made to map them.
Result<std::vector<std::uint8_t>> read_counters(const Memory& memory, AddressRange range) {
  const Mapping* mapping = memory.mapping_at(range.start);
  if (!mapping || range.size() > kMostPerfDataBytes) return Error("its performance counters are damaged");
  std::vector<std::uint8_t> bytes(range.size());
  if (is_anonymous(*mapping)) {
    LB_TRY(memory.image().read(range.start, bytes));
  } else {
    const UniqueFd file = LB_TRY(memory.image().open_file(*mapping));
    LB_TRY(read_at(file.get(), range.start - mapping->start + mapping->offset, bytes.data(), bytes.size()));
  }
  return bytes;
}

class HotSpotReader : public RuntimeReader {
 public:
  HotSpotReader(MappedFile library, const TableWords& symbols) : library_(std::move(library)), symbols_(symbols) {}

  Result<std::optional<RuntimeReading>> read(Memory& memory) override {
    if (!fields_) fields_ = LB_TRY(find_fields(memory));
    const std::uint64_t heap = fields_ ? word_in(memory, fields_->heap) : 0;
    if (heap == 0) return std::optional<RuntimeReading>();
    const AddressRange counters{word_in(memory, fields_->counters_start), word_in(memory, fields_->counters_end)};
    if (counters.start == 0)
      return Error("it keeps no performance counters").with_hint("start it without -XX:-UsePerfData");
    const PerfData data = LB_TRY(parse_perf_data(LB_TRY(read_counters(memory, counters))));
    if (!data.has_heap) return std::optional<RuntimeReading>();
    RuntimeReading reading{.heap = data.heap, .lacks_frame_pointers = !data.keeps_frame_pointers};
    reading.heap.is_shared_memory = std::ranges::any_of(memory.mappings(), [](const Mapping& mapping) {
      return mapping.shared && contains(mapping.path, "java_heap");
    });
    if (!reading.heap.is_shared_memory) measure(memory, heap, reading.heap);
    return std::optional(std::move(reading));
  }

 private:
  // Unset until the library's constructors have run.
  Result<std::optional<HotSpotFields>> find_fields(Memory& memory) const {
    constexpr std::size_t kMostFields = 8192;
    constexpr std::size_t kLongestFieldName = 128;
    TableWords words{};
    std::ranges::transform(symbols_, words.begin(),
                           [&](std::uint64_t address) { return word_in(memory, library_.bias + address); });
    const auto [table, stride, type_at, field_at, offset_at, address_at] = words;
    if (stride == 0) return std::optional<HotSpotFields>();
    // The names need not be in the process's memory, but they are in the file.
    const auto text_at = [&](std::uint64_t pointer) {
      const auto bytes = library_.file.read_memory(word_in(memory, pointer) - library_.bias, kLongestFieldName);
      return std::string(ByteReader(bytes).c_string());
    };
    HotSpotFields fields;
    std::size_t missing = std::size(kWantedFields);
    for (std::uint64_t index = 0; index < kMostFields && missing != 0; ++index) {
      const std::uint64_t entry = table + index * stride;
      const std::string type = text_at(entry + type_at);
      if (type.empty()) break;
      const std::string name = type + "::" + text_at(entry + field_at);
      for (const auto& [wanted, field] : kWantedFields) {
        if (name != wanted) continue;
        // An entry has one of the two.
        fields.*field = word_in(memory, entry + address_at) + word_in(memory, entry + offset_at);
        --missing;
      }
    }
    if (missing != 0) return Error("this JVM does not tell where its heap is");
    return std::optional(fields);
  }

  // The counters tell what is committed, of which much may never have been touched.
  void measure(Memory& memory, std::uint64_t heap, ManagedHeap& figures) const {
    const std::uint64_t start = word_in(memory, heap + fields_->reserved_range);
    figures.limit_bytes = word_in(memory, heap + fields_->reserved_range + kWordBytes) * kWordBytes;
    for (const Mapping& mapping : memory.mappings()) {
      const AddressRange part{std::max(mapping.start, start), std::min(mapping.end, start + figures.limit_bytes)};
      if (part.start < part.end && mapping.writable && memory.anonymous().contains(mapping.start))
        figures.levels.resident_bytes += memory.bytes_in_memory(part);
    }
  }

  MappedFile library_;
  TableWords symbols_;
  std::optional<HotSpotFields> fields_;
};

}  // namespace

Result<std::unique_ptr<RuntimeReader>> read_hotspot(MappedFile library) {
  TableWords symbols{};
  LB_TRY(for_each_symbol(library.file, [&](const Symbol& symbol) {
    const auto* found = std::ranges::find(kTableSymbols, symbol.name);
    if (found != std::end(kTableSymbols)) symbols.at(found - std::begin(kTableSymbols)) = symbol.address;
  }));
  if (std::ranges::count(symbols, 0) != 0) return Error("it is not HotSpot");
  return std::unique_ptr<RuntimeReader>(std::make_unique<HotSpotReader>(std::move(library), symbols));
}

}  // namespace livebytes
