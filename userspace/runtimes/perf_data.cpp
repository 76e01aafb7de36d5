#include "runtimes/perf_data.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {
namespace {

struct Prologue {
  std::array<std::uint8_t, 4> magic;
  std::uint8_t is_little_endian, major, minor, is_accessible;
  std::uint32_t used, overflow;
  std::uint64_t changed_at;
  std::uint32_t first_entry, entry_count;
};

struct CounterHeader {
  std::uint32_t size, name_at, vector_length;
  char type;
  std::uint8_t flags, units, variability;
  std::uint32_t data_at;
};

// Collectors differ in their generations and spaces, so it takes whichever there are.
void add_number(std::string_view name, std::uint64_t value, PerfData& data) {
  ManagedLevels& levels = data.heap.levels;
  const bool is_space = contains(name, ".space.");
  if (name.starts_with("sun.gc.generation.") && is_space && name.ends_with(".used")) {
    data.has_heap = true;
    // New objects go to this one, which each collection empties.
    if (!name.starts_with("sun.gc.generation.0.space.0.")) levels.retained_bytes += value;
  }
  if (name.starts_with("sun.gc.collector.") && name.ends_with(".invocations")) {
    levels.collections += value;
    // The first is the young generation's.
    if (!name.starts_with("sun.gc.collector.0.")) levels.full_collections += value;
  }
  if (name == "sun.gc.metaspace.used") levels.side_bytes = value;
}

void add_text(std::string_view name, std::string_view value, PerfData& data) {
  constexpr std::size_t kLongestVersion = 32;
  if (name == "java.property.java.version") data.heap.version = value.substr(0, kLongestVersion);
  if (name.starts_with("sun.gc.collector.") && name.ends_with(".name"))
    data.heap.counts_garbage |= value.starts_with('Z') || value.starts_with("Shenandoah");
  if (name == "java.rt.vmArgs" || name == "java.rt.vmFlags")
    data.keeps_frame_pointers |= contains(value, "+PreserveFramePointer");
}

}  // namespace

Result<PerfData> parse_perf_data(Bytes bytes) {
  constexpr std::array<std::uint8_t, 4> kMagic{0xca, 0xfe, 0xc0, 0xc0};
  ByteReader reader(bytes);
  const auto prologue = ByteReader(bytes).read<Prologue>();
  if (prologue.magic != kMagic || prologue.is_little_endian != 1 || prologue.major != 2)
    return Error("its performance counters are not of version 2");
  PerfData data{.heap = {Runtime::kJvm}};
  if (prologue.is_accessible == 0) return data;
  reader.take(prologue.first_entry);
  for (std::uint32_t index = 0; index < prologue.entry_count; ++index) {
    const auto header = ByteReader(reader.rest()).read<CounterHeader>();
    // The JVM counts an entry just before it writes it.
    if (header.size == 0 && index + 1 == prologue.entry_count) break;
    const Bytes entry = reader.take(header.size);
    if (entry.size() < sizeof(header) || std::max(header.name_at, header.data_at) > entry.size())
      return Error("its performance counters are damaged");
    const std::string_view name = ByteReader(entry.subspan(header.name_at)).c_string();
    ByteReader value(entry.subspan(header.data_at));
    if (header.type == 'J' && header.vector_length == 0)
      add_number(name, std::max<std::int64_t>(value.read<std::int64_t>(), 0), data);
    if (header.type == 'B') add_text(name, value.c_string(), data);
  }
  return data;
}

}  // namespace livebytes
