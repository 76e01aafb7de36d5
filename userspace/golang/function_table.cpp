#include "golang/function_table.h"

#include <algorithm>
#include <numeric>

namespace livebytes::golang {
namespace {

// The list of functions has two 32-bit offsets for each: of its code and of its record. A last one ends the code.
constexpr std::uint64_t kEntryBytes = 8;
constexpr std::uint64_t kLongestRecord = 44;
constexpr std::uint64_t kLongestName = 1024;
constexpr std::uint64_t kLongestValueTable = 1 << 20;
constexpr std::uint32_t kAbsent = UINT32_MAX;

// Gives `visit` each value and the end of the code that has it, until that returns false.
void walk_values(Bytes table, std::uint64_t start, std::uint32_t quantum, const auto& visit) {
  ByteReader reader(table);
  std::uint32_t value = kAbsent;
  for (std::uint64_t end = start; !reader.done();) {
    const auto change = static_cast<std::uint32_t>(reader.uleb());
    if (change == 0 && end != start) return;
    value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
    end += reader.uleb() * quantum;
    if (reader.failed() || !visit(static_cast<std::int32_t>(value), end)) return;
  }
}

// No instruction takes more than a few bytes of a table.
std::uint64_t most_table_bytes(const Function& function) {
  return std::min(4 * (function.end - function.start) + 16, kLongestValueTable);
}

Bytes part_of(Bytes bytes, std::uint64_t start, std::uint64_t size) {
  bytes = bytes.subspan(std::min<std::uint64_t>(start, bytes.size()));
  return bytes.first(std::min<std::uint64_t>(size, bytes.size()));
}

}  // namespace

std::optional<FunctionTable> FunctionTable::open(const ElfFile& file) {
  const auto places = find_table(file);
  return places ? std::optional(FunctionTable(file, *places)) : std::nullopt;
}

std::string FunctionTable::text_at(std::uint64_t address) const {
  return std::string(ByteReader(file_->read_memory(address, kLongestName)).c_string());
}

// `entry` holds the function's entry and the next.
Function FunctionTable::function_in(Bytes entry, const std::function<Bytes(std::uint64_t)>& record_at) const {
  const auto [start, record, end] = ByteReader(entry).read<std::array<std::uint32_t, 3>>();
  Function function{places_.text + start, places_.text + std::max(start, end), places_.functions + record};
  ByteReader reader(record_at(record));
  reader.take(4);
  function.name = reader.read<std::uint32_t>();
  reader.take(8);
  for (std::uint32_t* field :
       {&function.frame_sizes, &function.files, &function.lines, &function.table_count, &function.unit})
    *field = reader.read<std::uint32_t>();
  reader.take(places_.has_start_lines ? 5 : 1);
  function.flags = reader.read<std::uint8_t>();
  reader.take(1);
  function.data_count = reader.read<std::uint8_t>();
  return function;
}

Function FunctionTable::function_numbered(std::uint32_t index) const {
  std::vector<std::uint8_t> record;
  return function_in(file_->read_memory(places_.functions + index * kEntryBytes, 2 * kEntryBytes),
                     [&](std::uint64_t offset) -> Bytes {
                       return record = file_->read_memory(places_.functions + offset, kLongestRecord);
                     });
}

std::optional<Function> FunctionTable::function_at(std::uint64_t address) const {
  if (address < places_.text) return std::nullopt;
  std::uint32_t low = 0;
  for (std::uint32_t high = places_.function_count; high - low > 1;) {
    const std::uint32_t middle = std::midpoint(low, high);
    (read<std::uint32_t>(places_.functions + middle * kEntryBytes) <= address - places_.text ? low : high) = middle;
  }
  const Function function = function_numbered(low);
  return address >= function.start && address < function.end ? std::optional(function) : std::nullopt;
}

std::int32_t FunctionTable::value_at(const Function& function, std::uint32_t table, std::uint64_t address) const {
  std::int32_t found = -1;
  if (table == 0) return found;
  walk_values(file_->read_memory(places_.values + table, most_table_bytes(function)), function.start, places_.quantum,
              [&](std::int32_t value, std::uint64_t end) {
                if (address < end) found = value;
                return address >= end;
              });
  return found;
}

SourcePlace FunctionTable::place_in(const Function& function, std::uint64_t address) const {
  const std::int32_t number = value_at(function, function.files, address);
  const std::int32_t line = value_at(function, function.lines, address);
  const auto name =
      number < 0 ? kAbsent : read<std::uint32_t>(places_.units + (std::uint64_t{function.unit} + number) * 4);
  if (name == kAbsent || line < 0) return {};
  return {.file = text_at(places_.files + name), .line = static_cast<std::uint32_t>(line)};
}

std::vector<SourcePlace> FunctionTable::places_at(std::uint64_t address) const {
  constexpr std::uint32_t kInlinedCallsTable = 2;
  constexpr std::uint32_t kInlinedCallsData = 3;
  constexpr std::size_t kDeepest = 64;
  const auto function = function_at(address);
  // The linker lists C code that it has placed among Go's, and knows nothing of it.
  if (!function || function->lines == 0) return {};
  // The offsets of its further tables follow its record, and then those of its data.
  const std::uint64_t offsets = function->record + kLongestRecord - (places_.has_start_lines ? 0 : 4);
  const auto offset_numbered = [&](std::uint64_t index) { return read<std::uint32_t>(offsets + 4 * index); };
  const std::uint32_t table = function->table_count > kInlinedCallsTable ? offset_numbered(kInlinedCallsTable) : 0;
  const std::uint32_t calls = function->data_count > kInlinedCallsData
                                  ? offset_numbered(std::uint64_t{function->table_count} + kInlinedCallsData)
                                  : kAbsent;

  std::vector<SourcePlace> places;
  for (std::int32_t call = 0; (call = value_at(*function, table, address)) >= 0;) {
    // The line would be some other function's.
    if (places_.function_data == 0 || calls == kAbsent || places.size() == kDeepest) return {{name_of(*function)}};
    const std::uint64_t fields =
        places_.function_data + calls + (places_.has_start_lines ? call * 16ULL + 4 : call * 20ULL + 12);
    const auto [name, caller] = read<std::array<std::uint32_t, 2>>(fields);
    places.emplace_back(place_in(*function, address)).function = text_at(places_.names + name);
    address = function->start + caller;
  }
  places.emplace_back(place_in(*function, address)).function = name_of(*function);
  return places;
}

std::optional<Function> FunctionTable::find(std::string_view name) const {
  constexpr std::uint32_t kMostSearched = 6000;
  for (std::uint32_t index = 0; index < std::min(places_.function_count, kMostSearched); ++index) {
    const Function function = function_numbered(index);
    if (name_of(function) == name) return function;
  }
  return std::nullopt;
}

Status FunctionTable::for_each(const std::function<void(const Function&, std::int32_t)>& visit) const {
  // Each record is followed by at most a few offsets, and they are in the order of the list.
  const std::uint64_t last_record = function_numbered(places_.function_count - 1).record;
  const auto list = file_->read_memory(places_.functions, last_record - places_.functions + kLongestRecord);
  const auto values = file_->read_memory(places_.values, places_.functions - places_.values);
  if (list.size() < (places_.function_count + 1) * kEntryBytes) return Error("Go's table of functions is damaged");
  const std::function record_at = [&](std::uint64_t offset) { return part_of(list, offset, kLongestRecord); };
  for (std::uint32_t index = 0; index < places_.function_count; ++index) {
    const Function function = function_in(part_of(list, index * kEntryBytes, 2 * kEntryBytes), record_at);
    if (function.frame_sizes == 0) continue;
    // The frame is whole a few instructions in, after one step for each register that assembly pushes.
    constexpr std::uint64_t kPrologueTableBytes = 64;
    std::int32_t frame_bytes = 0;
    walk_values(part_of(values, function.frame_sizes, kPrologueTableBytes), function.start, places_.quantum,
                [&](std::int32_t value, std::uint64_t /*end*/) {
                  frame_bytes = std::max(frame_bytes, value);
                  return true;
                });
    visit(function, frame_bytes);
  }
  return {};
}

}  // namespace livebytes::golang
