#include "census/modules.h"

#include <algorithm>

#include "base/text.h"
#include "elf/symbol_table.h"
#include "process/copied_code.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostModules = 4096;

// Those of one file that begin with its start. A loader may leave gaps between them.
std::span<const Mapping> mappings_of_module(std::span<const Mapping> mappings) {
  std::size_t count = 1;
  for (std::size_t next = 1; next < mappings.size() && next < count + 2; ++next) {
    const Mapping& mapping = mappings[next];
    if (mapping.path == mappings.front().path && (mapping.offset != 0 || count == 1 || mapping.writable))
      count = next + 1;
  }
  return mappings.first(count);
}

// As they were before code was copied.
std::vector<Mapping> as_loaded(std::span<const Mapping> mappings, std::span<const CopiedCode> copies) {
  std::vector<Mapping> restored(mappings.begin(), mappings.end());
  for (const CopiedCode& copy : copies) {
    Mapping& mapping = restored[copy.index] = copy.original;
    mapping.start = copy.file_start.value_or(mapping.start);
    if (copy.file_start) mapping.offset = 0;
  }
  return restored;
}

void place_by_segments(LoadedModule& module) {
  const ElfFile& file = module.binary->file;
  const Segment* lowest = file.segment_of_type(PT_LOAD);
  module.bias = module.first.start - (lowest ? round_down(lowest->address, kPageBytes) : 0);
  for (const Segment& segment : file.segments()) {
    const std::uint64_t start = round_down(module.bias + segment.address, kWordBytes);
    const AddressRange range{start, round_up(start + segment.memory_size, kWordBytes)};
    if (segment.type == PT_TLS) module.tls_bytes = segment.memory_size;
    if (segment.type != PT_LOAD || !segment.writable || range.start < module.range.start || range.end <= range.start ||
        range.end > kAddressLimit)
      continue;
    module.data.push_back(range);
    module.range.end = std::max(module.range.end, range.end);
  }
}

std::vector<DataSymbol> read_data_symbols(const LoadedModule& module) {
  std::vector<DataSymbol> symbols;
  const auto add_from = [&](const ElfFile& file, bool in_debug_file) {
    // What cannot be read keeps its offset for a name.
    (void)for_each_symbol(file, [&](const Symbol& symbol) {
      const std::uint64_t start = module.bias + symbol.address;
      if (!symbol.function && symbol.size >= kWordBytes)
        symbols.push_back({{start, start + symbol.size}, symbol.name_offset, in_debug_file});
    });
  };
  if (module.binary) add_from(module.binary->file, false);
  if (module.binary && module.binary->debug) add_from(*module.binary->debug, true);
  std::ranges::stable_sort(symbols, {}, &DataSymbol::range);
  return symbols;
}

}  // namespace

LoadedModule Modules::load(Memory& memory, std::span<const Mapping> mappings, const Mapping& source,
                           const Mapping* next) {
  const Mapping& first = mappings.front();
  LoadedModule module{.first = first, .range = {first.start, mappings.back().end}, .bias = first.start};
  module.is_program = base_name(first.path).find(".so") == std::string_view::npos;
  auto file = image_.open_file(source);
  auto binary = file ? open_binary(file.take(), first.path, image_.root()) : file.error();
  if (binary) {
    module.binary = std::make_shared<Binary>(binary.take());
    place_by_segments(module);
    return module;
  }
  // Some other file that the program has mapped is no loss.
  constexpr std::uint32_t kElfMagic = 0x464c457f;
  if (const auto start = memory.read<1>(first.start); start && static_cast<std::uint32_t>(start->front()) == kElfMagic)
    module.trouble = binary.error();
  for (const Mapping& mapping : mappings) {
    if (mapping.writable) module.data.push_back({mapping.start, mapping.end});
  }
  // Its zeroed data follows, if it has much.
  if (module.trouble && next && next->start == module.range.end && next->path.empty())
    module.data.push_back({next->start, module.range.end = next->end});
  return module;
}

void Modules::refresh(Memory& memory) {
  std::vector<LoadedModule> known = std::exchange(modules_, {});
  const std::vector<CopiedCode> copies = find_copied_code(image_, memory.mappings());
  const std::vector<Mapping> restored = copies.empty() ? std::vector<Mapping>() : as_loaded(memory.mappings(), copies);
  for (std::span<const Mapping> rest = copies.empty() ? memory.mappings() : std::span(restored);
       !rest.empty() && modules_.size() < kMostModules;) {
    const Mapping& first = rest.front();
    const bool may_begin_one = first.offset == 0 && !first.shared && !is_anonymous(first) && !is_device(first);
    const std::span<const Mapping> own = may_begin_one ? mappings_of_module(rest) : rest.first(1);
    rest = rest.subspan(own.size());
    if (!may_begin_one || std::ranges::none_of(own, &Mapping::writable)) continue;
    if (!modules_.empty()) modules_.back().range.end = std::min(modules_.back().range.end, first.start);
    const auto same = std::ranges::lower_bound(known, first.start, {}, [](auto& module) { return module.range.start; });
    const bool is_known = same != known.end() && same->range.start == first.start && same->first.path == first.path;
    const auto copy = std::ranges::find(copies, std::optional(first.start), &CopiedCode::file_start);
    const Mapping& source = copy == copies.end() ? first : copy->sibling;
    modules_.push_back(is_known ? std::move(*same) : load(memory, own, source, rest.empty() ? nullptr : &rest.front()));
  }
}

void Modules::add(LoadedModule module) {
  const auto after = std::ranges::upper_bound(modules_, module.range, {}, &LoadedModule::range);
  modules_.insert(after, std::move(module));
}

LoadedModule* Modules::at(std::uint64_t address) {
  const auto found =
      std::ranges::partition_point(modules_, [&](const LoadedModule& module) { return module.range.end <= address; });
  return found != modules_.end() && found->range.contains(address) ? &*found : nullptr;
}

const DataSymbol* Modules::symbol_at(LoadedModule& module, std::uint64_t address) {
  if (!module.symbols) module.symbols = read_data_symbols(module);
  const auto after = std::ranges::partition_point(
      *module.symbols, [&](const DataSymbol& symbol) { return symbol.range.start <= address; });
  return after != module.symbols->begin() && std::prev(after)->range.contains(address) ? &*std::prev(after) : nullptr;
}

std::string Modules::name_of(const LoadedModule& module, const DataSymbol& symbol) {
  return read_symbol_name(symbol.in_debug_file ? *module.binary->debug : module.binary->file, symbol.name_offset);
}

std::vector<std::uint8_t> Modules::read(std::uint64_t address, std::uint64_t size) {
  const LoadedModule* module = at(address);
  if (module == nullptr) return {};
  std::vector<std::uint8_t> bytes(std::min(size, module->range.end - address));
  if (image_.read(address, bytes)) return bytes;
  return module->binary ? module->binary->file.read_memory(address - module->bias, size) : std::vector<std::uint8_t>();
}

}  // namespace livebytes
