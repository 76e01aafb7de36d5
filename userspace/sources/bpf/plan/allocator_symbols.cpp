#include "sources/bpf/plan/allocator_symbols.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostNames = 1 << 16;
constexpr std::size_t kLongestAllocatorName = 128;
constexpr std::size_t kMostPrefixes = 256;

// Any two tell jemalloc from a pool that borrows the name of one. A linker that drops unused code keeps the variables.
constexpr std::array<std::string_view, 4> kJemallocMarkers{"mallctl", "mallocx", "malloc_conf", "malloc_message"};
constexpr std::string_view kTokenPrefix = "__alloc_token_";

// Nearly all the names of a large library are mangled, and are passed over at once.
bool may_be_an_allocators(std::string_view name) {
  return !name.starts_with("_Z") && name.size() <= kLongestAllocatorName &&
         contains_any(name, {"alloc", "free", "mi_", "mallctl", "memalign"});
}

// Clang's -fsanitize=alloc-token calls __alloc_token_malloc, with the token last, or __alloc_token_7_malloc.
std::string_view token_prefix_of(std::string_view name) {
  const std::size_t end = std::min(name.find_first_not_of("0123456789", kTokenPrefix.size()), name.size());
  return name.substr(0, end == kTokenPrefix.size() ? end : end + 1);
}

}  // namespace

std::string_view without_lto_suffix(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return name;
  for (const std::string_view suffix : {".lto_priv", ".llvm"}) {
    if (name.substr(0, dot).ends_with(suffix)) return name.substr(0, dot - suffix.size());
  }
  return name;
}

AllocatorSymbols::AllocatorSymbols(std::span<const ProbedFunction> rows) {
  for (const char* name : {"_PyRuntime", "TCMallocInternalNew"}) names_[name];
  for (const ProbedFunction& row : rows) {
    names_[row.symbol];
    if (row.symbol.ends_with('*')) patterns_.push_back(row.symbol);
    if (!row.marker.empty()) names_[row.marker];
  }
  longest_name_ = kLongestAllocatorName;
  for (const auto& [name, definition] : names_) longest_name_ = std::max(longest_name_, name.size());
}

Status AllocatorSymbols::read(const ElfFile& file) {
  return for_each_symbol(file, [this](const Symbol& symbol) { note(symbol); });
}

void AllocatorSymbols::note(const Symbol& symbol) {
  const auto keep = [&](Definition& known) {
    if (known.function && !symbol.function) return;
    if (known.address == 0 || symbol.global || known.function != symbol.function)
      known = {symbol.address, symbol.size, symbol.function};
  };
  for (const std::string_view pattern : patterns_) {
    // A dot starts the name of a part or a copy that the compiler made.
    if (symbol.name.starts_with(pattern.substr(0, pattern.size() - 1)) &&
        symbol.name.find('.') == std::string_view::npos) {
      return keep(names_.find(pattern)->second);
    }
  }
  // Hashing the long names of a C++ library would take most of the time.
  if (symbol.name.size() > longest_name_) return;
  if (const auto known = names_.find(symbol.name); known != names_.end()) return keep(known->second);
  if (may_be_an_allocators(symbol.name) && names_.size() < kMostNames)
    keep(names_[std::string(without_lto_suffix(symbol.name))]);
}

Definition AllocatorSymbols::find(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? Definition() : found->second;
}

std::vector<std::uint64_t> AllocatorSymbols::ending_in(std::string_view ending) const {
  std::vector<std::uint64_t> addresses;
  for (const auto& [name, definition] : names_) {
    if (definition.function && name.ends_with(ending)) addresses.push_back(definition.address);
  }
  return addresses;
}

bool AllocatorSymbols::has_jemalloc_under(const std::string& prefix) const {
  const auto is_defined = [&](std::string_view marker) { return defines(prefix + std::string(marker)); };
  return std::ranges::count_if(kJemallocMarkers, is_defined) >= 2;
}

std::vector<Prefix> AllocatorSymbols::prefixes() const {
  std::map<std::string, lb_family> found;
  for (const auto& [name, definition] : names_) {
    if (definition.address == 0) continue;
    if (name.starts_with(kTokenPrefix)) found.emplace(token_prefix_of(name), LB_FAMILY_UNKNOWN);
    for (const std::string_view marker : kJemallocMarkers) {
      if (!name.ends_with(marker)) continue;
      const std::string prefix = name.substr(0, name.size() - marker.size());
      if (has_jemalloc_under(prefix)) found.emplace(prefix, LB_FAMILY_JEMALLOC);
    }
    // The underscore keeps out such names as hdmi_free.
    if (name.ends_with("_mi_free")) {
      const std::string prefix = name.substr(0, name.rfind("mi_free"));
      if (defines(prefix + "mi_malloc") || defines(prefix + "mi_malloc_aligned"))
        found.emplace(prefix, LB_FAMILY_MIMALLOC);
    }
  }
  std::vector<Prefix> prefixes;
  for (const auto& [text, family] : found) {
    if (!text.empty() && prefixes.size() < kMostPrefixes) prefixes.push_back({text, family});
  }
  return prefixes;
}

}  // namespace livebytes
