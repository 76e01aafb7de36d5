#include "sources/bpf/plan/hidden_allocators.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace livebytes {
namespace {

struct Signature {
  std::string_view text;  // from one of its messages
  const char* allocator;
};

constexpr std::array kSignatures{
    Signature{"<jemalloc>: ", "jemalloc"},
    Signature{"mimalloc: warning", "mimalloc"},
    Signature{"TCMALLOC_RELEASE_RATE", "tcmalloc"},
    Signature{"malloc(): memory corruption", "glibc's malloc"},
};

// Larger ones are tables and GPU code, and would delay the start.
constexpr std::uint64_t kMaxSearchedBytes = 16 << 20;

std::vector<std::uint8_t> start_of(const ElfFile& file, std::string_view section_name) {
  const Section* section = file.section(section_name);
  return section ? file.read_memory(section->address, std::min(section->size, kMaxSearchedBytes))
                 : std::vector<std::uint8_t>();
}

bool contains(const std::vector<std::uint8_t>& bytes, std::string_view text) {
  return !bytes.empty() && memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

// A stripped program that asks the kernel for memory, and no library for any, must be dividing it up itself.
bool maps_but_never_allocates(const ElfFile& file) {
  if (!file.segment_of_type(PT_INTERP) || file.section(".symtab")) return false;
  const auto names = start_of(file, ".dynstr");
  return (contains(names, "mmap") || contains(names, "sbrk")) && !contains(names, "alloc") && !contains(names, "_Zn");
}

}  // namespace

std::optional<std::string> find_hidden_allocator(const ElfFile& file) {
  if (file.section(".go.buildinfo")) return "Go's own heap";
  const auto constants = start_of(file, ".rodata");
  for (const Signature& signature : kSignatures) {
    if (contains(constants, signature.text)) return signature.allocator;
  }
  if (maps_but_never_allocates(file)) return "what may be an allocator of its own";
  return std::nullopt;
}

}  // namespace livebytes
