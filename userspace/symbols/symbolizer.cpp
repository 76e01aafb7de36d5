#include "symbols/symbolizer.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "elf/symbol_table.h"
#include "symbols/demangle.h"

namespace livebytes {

Symbolizer::Symbolizer(std::shared_ptr<const Binary> binary, bool is_interpreter)
    : binary_(std::move(binary)),
      module_(std::make_shared<Module>(
          Module{std::string(base_name(binary_->path)), binary_->path, binary_->file.build_id(), is_interpreter})) {}

Frames Symbolizer::go_frames_at(std::uint64_t address) const {
  Frames frames;
  std::vector<golang::Place> places = go_table_ ? go_table_->places_at(address) : std::vector<golang::Place>();
  for (golang::Place& place : places) {
    frames.push_back(std::make_shared<Frame>(Frame{Language::kGo, std::move(place.function), std::move(place.file),
                                                   place.line, module_, address, &place != &places.back()}));
  }
  return frames;
}

void Symbolizer::load() {
  loaded_ = true;
  const auto add_symbols = [&](const ElfFile& file, bool in_debug_file) {
    // A table that cannot be read leaves its frames as module and offset; the plan has reported the damage.
    (void)for_each_symbol(file, [&](const Symbol& symbol) {
      if (!symbol.function || symbol.size == 0 || symbol.size > UINT32_MAX) return;
      const std::size_t underscores = std::min<std::size_t>(symbol.name.find_first_not_of('_'), 3);
      functions_.push_back({symbol.address, symbol.name_offset, static_cast<std::uint32_t>(symbol.size),
                            static_cast<std::uint8_t>(underscores + (symbol.global ? 0 : 4)), in_debug_file});
    });
  };
  add_symbols(binary_->file, false);
  if (binary_->debug) add_symbols(*binary_->debug, true);
  std::sort(functions_.begin(), functions_.end(), [](const Function& a, const Function& b) {
    return std::tie(a.address, a.rank, a.name_offset) < std::tie(b.address, b.rank, b.name_offset);
  });
  const auto same_address = [](const Function& a, const Function& b) { return a.address == b.address; };
  functions_.erase(std::unique(functions_.begin(), functions_.end(), same_address), functions_.end());
  functions_.shrink_to_fit();
  debug_info_ = DebugInfo::open(*binary_);
}

std::string Symbolizer::symbol_at(std::uint64_t address) const {
  const auto after = std::partition_point(functions_.begin(), functions_.end(),
                                          [&](const Function& function) { return function.address <= address; });
  if (after == functions_.begin()) return "";
  const Function& function = *std::prev(after);
  if (address - function.address >= function.size) return "";
  return function_name(
      read_symbol_name(function.in_debug_file ? *binary_->debug : binary_->file, function.name_offset));
}

const Frames& Symbolizer::frames_at(std::uint64_t address) {
  Frames& frames = cache_[address];
  if (!frames.empty()) return frames;
  if (cache_.size() == 1) go_table_ = golang::FunctionTable::open(binary_->file);
  // Before the debug information is read, which for Go is large and tells no more.
  if (frames = go_frames_at(address); !frames.empty()) return frames;
  if (!loaded_) load();

  std::vector<SourcePlace> places = debug_info_ ? debug_info_->places_at(address) : std::vector<SourcePlace>();
  if (places.empty()) places.emplace_back();
  // The symbol has the public name where the debug information has an internal one, as with libc's strdup.
  if (std::string symbol = symbol_at(address); !symbol.empty()) places.back().function = std::move(symbol);
  for (SourcePlace& place : places) {
    frames.push_back(std::make_shared<Frame>(Frame{.function = std::move(place.function),
                                                   .file = std::move(place.file),
                                                   .line = place.line,
                                                   .module = module_,
                                                   .address = address,
                                                   .inlined = &place != &places.back()}));
  }
  return frames;
}

}  // namespace livebytes
