#include "sources/bpf/plan/hidden_allocators.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include "elf/section_search.h"

namespace livebytes {
namespace {

struct Signature {
  std::string_view text;  // from one of its messages
  HeldAllocator allocator;
};

constexpr std::array kSignatures{
    Signature{"<jemalloc>: ", {"jemalloc", LB_FAMILY_JEMALLOC}},
    Signature{"mimalloc: warning", {"mimalloc", LB_FAMILY_MIMALLOC}},
    Signature{"TCMALLOC_RELEASE_RATE", {"tcmalloc", LB_FAMILY_TCMALLOC}},
    Signature{"malloc(): memory corruption", {"glibc's malloc", LB_FAMILY_GLIBC}},
};

// Larger ones are tables and GPU code, and would delay the start.
constexpr std::uint64_t kMaxSearchedBytes = 16 << 20;

}  // namespace

std::vector<HeldAllocator> find_held_allocators(const ElfFile& file) {
  std::vector<HeldAllocator> found;
  const auto constants = start_of_section(file, ".rodata", kMaxSearchedBytes);
  for (const Signature& signature : kSignatures) {
    if (has_text(constants, signature.text)) found.push_back(signature.allocator);
  }
  return found;
}

bool maps_but_never_allocates(const ElfFile& file) {
  if (!file.segment_of_type(PT_INTERP) || file.section(".symtab")) return false;
  const auto names = start_of_section(file, ".dynstr", kMaxSearchedBytes);
  return (has_text(names, "mmap") || has_text(names, "sbrk")) && !has_text(names, "alloc") && !has_text(names, "_Zn");
}

bool is_packed(const ElfFile& file) {
  // UPX drops the section headers, and puts its mark just after the program headers.
  constexpr std::uint64_t kHeaderBytes = 1024;
  if (!file.sections().empty()) return false;
  const auto start = file.read(0, std::min(file.size(), kHeaderBytes));
  return start && has_text(*start, "UPX!");
}

}  // namespace livebytes
