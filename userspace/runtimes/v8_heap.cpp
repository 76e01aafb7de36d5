#include "runtimes/v8_heap.h"

#include <algorithm>

namespace livebytes {
namespace {

// A chunk is aligned to this, and has this size unless it is for one large object.
constexpr std::uint64_t kV8ChunkBytes = 256 << 10;
constexpr std::uint64_t kLongestChunkHeader = 16 << 10;
// FROM_PAGE and TO_PAGE.
constexpr std::uint64_t kYoungFlags = 1 << 3 | 1 << 4;

struct V8Chunk {
  std::uint64_t end;
  bool is_young;
};

// Its record has the start and the end of its room for objects, in a place that differs by version.
std::optional<std::uint64_t> end_in_record(Words record, AddressRange room) {
  bool has_start = false;
  std::uint64_t end = 0;
  for (const std::uint64_t word : record) {
    has_start |= word > room.start && word - room.start <= kLongestChunkHeader;
    if (word > room.start + kLongestChunkHeader && word <= room.end) end = std::max(end, word);
  }
  return has_start && end != 0 ? std::optional(round_up(end, kPageBytes)) : std::nullopt;
}

// `room` runs from the chunk to the end of its mapping.
std::optional<V8Chunk> chunk_at(Memory& memory, AddressRange room) {
  constexpr std::size_t kRecordWords = 16;
  const auto header = memory.read<5>(room.start);
  if (!header) return std::nullopt;
  // Up to V8 12.2, the record is the header: size, flags, heap, start and end.
  if (const auto end = end_in_record(Words(*header).last(2), room);
      end && *end <= room.start + (*header)[0] && (*header)[0] <= room.size())
    return V8Chunk{*end, ((*header)[1] & kYoungFlags) != 0};
  // Since then, it has the flags and a pointer to the record.
  const std::uint64_t pointer = (*header)[1];
  const auto record = pointer % kWordBytes == 0 && memory.anonymous().contains(pointer)
                          ? memory.read<kRecordWords>(pointer)
                          : std::nullopt;
  const auto end = record ? end_in_record(*record, room) : std::nullopt;
  return end ? std::optional(V8Chunk{*end, ((*header)[0] & kYoungFlags) != 0}) : std::nullopt;
}

class V8Reader : public RuntimeReader {
 public:
  Result<std::optional<RuntimeReading>> read(Memory& memory) override {
    RuntimeReading reading{.heap = {.runtime = Runtime::kV8, .counts_garbage = true}};
    for (const Mapping& mapping : memory.mappings()) {
      if (mapping.writable && memory.anonymous().contains(mapping.start))
        add_chunks(memory, mapping, reading.heap.levels);
    }
    if (reading.heap.levels.resident_bytes != 0) return std::optional(std::move(reading));
    if (++empty_readings_ < kReadingsToStart) return std::optional<RuntimeReading>();
    return Error("none of its pages has a header of a known shape");
  }

 private:
  static constexpr int kReadingsToStart = 3;

  static void add_chunks(Memory& memory, const Mapping& mapping, ManagedLevels& levels) {
    for (std::uint64_t start = round_up(mapping.start, kV8ChunkBytes); start < mapping.end;) {
      const auto chunk = chunk_at(memory, {start, mapping.end});
      const std::uint64_t bytes = chunk ? memory.bytes_in_memory({start, chunk->end}) : 0;
      levels.resident_bytes += bytes;
      if (chunk && !chunk->is_young) levels.retained_bytes += bytes;
      start =
          round_up(chunk ? chunk->end
                         : memory.next_in_memory({start + kV8ChunkBytes, std::max(mapping.end, start + kV8ChunkBytes)}),
                   kV8ChunkBytes);
    }
  }

  int empty_readings_ = 0;
};

}  // namespace

std::unique_ptr<RuntimeReader> read_v8() { return std::make_unique<V8Reader>(); }

}  // namespace livebytes
