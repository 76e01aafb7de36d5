#include "sources/bpf/plan/inlined_allocators.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/byte_reader.h"

namespace livebytes {
namespace {

struct SlowPath {
  std::string_view ending;  // of its name
  const char* allocator;
  bool frees;
};

constexpr std::array kSlowPaths{
    SlowPath{"je_malloc_default", "jemalloc", false},  SlowPath{"je_free_default", "jemalloc", true},
    SlowPath{"je_sdallocx_default", "jemalloc", true}, SlowPath{"_mi_malloc_generic", "mimalloc", false},
    SlowPath{"mi_free_generic", "mimalloc", true},     SlowPath{"mi_free_generic_local", "mimalloc", true},
};

constexpr std::uint64_t kMostSearchedBytes = 256 << 20;
constexpr std::uint64_t kBytesAtOnce = 1 << 20;
constexpr std::size_t kMostCalls = 1 << 12;
constexpr std::size_t kLongestCall = 6;

using SlowPathsAt = std::map<std::uint64_t, const SlowPath*>;

bool is_the_allocators_own(std::string_view function) {
  // The last is the slow half of jemalloc's operator new.
  constexpr std::array<std::string_view, 4> kParts{"je_", "mi_", "do_realloc_", "fallback_impl"};
  return std::ranges::any_of(kParts, [&](std::string_view part) {
    const std::size_t place = function.find(part);
    return place == 0 || (place != std::string_view::npos && std::isalpha(function[place - 1] & 0x7f) == 0);
  });
}

// Visits the place and the target of whatever looks like a direct call or jump. x86 code is not decoded: other bytes
// all but never spell a call to just the address that is sought.
void for_each_branch(Bytes code, std::uint64_t address, Cpu cpu, const auto& visit) {
  const std::size_t step = cpu == Cpu::kX86 ? 1 : 4;
  for (std::size_t at = 0; at + kLongestCall <= code.size(); at += step) {
    if (cpu == Cpu::kX86) {
      const bool is_conditional = (code[at] & 0xf0) == 0x80 && at > 0 && code[at - 1] == 0x0f;
      if ((code[at] & 0xfe) != 0xe8 && !is_conditional) continue;
      visit(address + at, address + at + 5 + ByteReader(code.subspan(at + 1)).read<std::int32_t>());
    } else if (const auto word = ByteReader(code.subspan(at)).read<std::uint32_t>(); (word >> 26 & 0x1f) == 0x05) {
      visit(address + at, address + at + (static_cast<std::int32_t>(word << 6) >> 4));
    }
  }
}

// By the place of each call.
SlowPathsAt find_calls(const ElfFile& file, const SlowPathsAt& targets) {
  SlowPathsAt calls;
  const auto note = [&](std::uint64_t place, std::uint64_t target) {
    const auto found = targets.find(target);
    if (found != targets.end() && calls.size() < kMostCalls) calls.emplace(place, found->second);
  };
  std::uint64_t searched = 0;
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || !segment.executable) continue;
    for (std::uint64_t done = 0; done < segment.size && searched < kMostSearchedBytes; done += kBytesAtOnce) {
      const std::uint64_t address = segment.address + done;
      for_each_branch(file.read_memory(address, kBytesAtOnce + kLongestCall), address, file.cpu(), note);
      searched += kBytesAtOnce;
    }
  }
  return calls;
}

}  // namespace

std::vector<InlinedCopy> find_inlined_copies(const Binary& binary, const AllocatorSymbols& symbols) {
  SlowPathsAt targets;
  for (const SlowPath& path : kSlowPaths) {
    for (const std::uint64_t address : symbols.ending_in(path.ending)) targets.emplace(address, &path);
  }
  if (targets.empty()) return {};
  const SlowPathsAt calls = find_calls(binary.file, targets);

  // By the place of the call. A function may have several names, and any of them can show it to be the allocator's.
  std::map<std::uint64_t, std::optional<InlinedCopy>> callers;
  std::size_t named = 0;
  const auto note = [&](const Symbol& symbol) {
    for (auto call = calls.lower_bound(symbol.address);
         symbol.function && call != calls.end() && call->first - symbol.address < symbol.size &&
         ++named < 8 * kMostCalls;
         ++call) {
      // The rare paths of a function lie apart from it, and are judged with it.
      if (is_the_allocators_own(symbol.name) || symbol.name.find(".cold") != std::string_view::npos) {
        callers[call->first].reset();
      } else {
        callers.try_emplace(call->first, InlinedCopy{symbol.address, std::string(without_lto_suffix(symbol.name)),
                                                     call->second->allocator, call->second->frees});
      }
    }
  };
  // Whoever read `symbols` has told of any damage.
  (void)for_each_symbol(binary.file.section(".symtab") ? binary.file : binary.debug_or_file(), note);

  std::vector<InlinedCopy> copies;
  for (auto& [place, copy] : callers) {
    if (copy) copies.push_back(std::move(*copy));
  }
  return copies;
}

}  // namespace livebytes
