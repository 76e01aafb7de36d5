#include "symbols/symbolizer.h"

#include <algorithm>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "elf/symbol_table.h"
#include "symbols/demangle.h"

namespace livebytes {

Symbolizer::Symbolizer(std::shared_ptr<const Binary> binary, bool is_interpreter,
                       std::shared_ptr<DebugDownload> download)
    : binary_(std::move(binary)),
      module_(std::make_shared<Module>(
          Module{std::string(base_name(binary_->path)), binary_->path, binary_->file.build_id(), is_interpreter})),
      download_(std::move(download)) {}

Symbolizer::Symbolizer(std::shared_ptr<const Module> module, std::shared_ptr<const Binary> binary,
                       std::shared_ptr<DebugDownload> download)
    : binary_(std::move(binary)), module_(std::move(module)), download_(std::move(download)) {}

Frames Symbolizer::frames_of(std::vector<SourcePlace> places, Language language, std::uint64_t address) const {
  Frames frames;
  frames.reserve(places.size());
  for (SourcePlace& place : places) {
    frames.push_back(std::make_shared<Frame>(Frame{.language = language,
                                                   .function = std::move(place.function),
                                                   .file = std::move(place.file),
                                                   .line = place.line,
                                                   .module = module_,
                                                   .address = address,
                                                   .inlined = &place != &places.back()}));
  }
  return frames;
}

Status Symbolizer::take_download() {
  DebugDownload::Files files = LB_TRY(std::exchange(download_, nullptr)->take());
  if (!files.debug) return {};
  ElfFile file = LB_TRY(ElfFile::open(LB_TRY(duplicate(binary_ ? binary_->file.fd() : files.debug->fd()))));
  auto with_debug = std::make_shared<Binary>(Binary{.path = module_->path,
                                                    .file = std::move(file),
                                                    .debug = std::move(files.debug),
                                                    .shared_debug = std::move(files.shared_debug)});
  // These refer to the files that are replaced.
  debug_info_.reset();
  go_table_.reset();
  functions_.clear();
  cache_.clear();
  problem_.reset();
  binary_ = std::move(with_debug);
  if (std::exchange(loaded_, false)) ++version_;
  return {};
}

std::uint32_t Symbolizer::refresh() {
  if (!download_ || !download_->is_done()) return version_;
  if (const Status taken = take_download(); !taken) problem_ = taken.error();
  return version_;
}

std::vector<Warning> Symbolizer::warnings() const {
  std::vector<Warning> warnings;
  if (!loaded_) return warnings;
  const std::string effect = "frames in " + module_->path + " may lack names or lines";
  const auto add = [&](const Error& error) {
    Warning warning = warning_from(effect, error);
    if (warning.remedy.empty()) warning.remedy = "replace its debug information with a sound copy";
    add_once(warnings, std::move(warning));
  };
  if (binary_) std::ranges::for_each(binary_->debug_problems, add);
  if (debug_info_ && debug_info_->problem()) add(*debug_info_->problem());
  if (problem_) add(*problem_);
  if (download_) {
    warnings.push_back({"some frames may lack names or lines, as debuginfod has not yet answered",
                        "trace for longer, or record with -o FILE.db and give report the same --debuginfod"});
  }
  return warnings;
}

void Symbolizer::load() {
  loaded_ = true;
  if (download_) download_->hurry();
  if (!binary_) return;
  const auto add_symbols = [&](const ElfFile& file, bool in_debug_file) {
    const Status read = for_each_symbol(file, [&](const Symbol& symbol) {
      if (!symbol.function || symbol.size == 0 || symbol.size > UINT32_MAX) return;
      const std::size_t underscores = std::min<std::size_t>(symbol.name.find_first_not_of('_'), 3);
      functions_.push_back({symbol.address, symbol.name_offset, static_cast<std::uint32_t>(symbol.size),
                            static_cast<std::uint8_t>(underscores + (symbol.global ? 0 : 4)), in_debug_file});
    });
    // The plan has reported damage to the binary's own.
    if (!read && in_debug_file) problem_ = read.error().with_context("its debug file");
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

std::string Symbolizer::symbol_at(std::uint64_t address) {
  const auto after = std::partition_point(functions_.begin(), functions_.end(),
                                          [&](const Function& function) { return function.address <= address; });
  if (after == functions_.begin()) return "";
  const Function& function = *std::prev(after);
  if (address - function.address >= function.size) return "";
  const ElfFile& file = function.in_debug_file ? *binary_->debug : binary_->file;
  const std::string name = read_symbol_name(file, function.name_offset);
  const Status unchanged = file.check_unchanged();
  if (!unchanged) problem_ = unchanged.error();
  return unchanged ? function_name(name) : "";
}

const Frames& Symbolizer::frames_at(std::uint64_t address) {
  if (cache_.empty()) refresh();
  Frames& frames = cache_[address];
  if (!frames.empty()) return frames;
  if (cache_.size() == 1 && binary_) go_table_ = golang::FunctionTable::open(binary_->file);
  // Before the debug information is read, which for Go is large and tells no more.
  if (go_table_) frames = frames_of(go_table_->places_at(address), Language::kGo, address);
  if (!frames.empty()) return frames;
  if (!loaded_) load();

  std::vector<SourcePlace> places = debug_info_ ? debug_info_->places_at(address) : std::vector<SourcePlace>();
  if (places.empty()) places.emplace_back();
  // The symbol has the public name where the debug information has an internal one, as with libc's strdup.
  if (std::string symbol = symbol_at(address); !symbol.empty()) places.back().function = std::move(symbol);
  return frames = frames_of(std::move(places), Language::kNative, address);
}

}  // namespace livebytes
