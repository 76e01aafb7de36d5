#include "symbols/demangle.h"

#include <array>
#include <csetjmp>
#include <cstdlib>
#include <cstring>

// Stops libiberty from declaring a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace livebytes {
namespace {

// libiberty refuses a longer C++ symbol. The parameters, which make most of them long, are not needed.
constexpr std::size_t kMaxCxxSymbolLength = 1024;
constexpr int kMaxExpandedParts = 100000;

struct Output {
  std::array<char, kMaxNameLength> text;
  std::size_t size = 0;
  std::jmp_buf full;
};

// A short symbol can expand without bound. The C++ demangler holds no resources, so it is safe to jump out of.
void append(const char* piece, std::size_t size, void* context) {
  auto* output = static_cast<Output*>(context);
  const std::size_t taken = std::min(size, output->text.size() - output->size);
  std::memcpy(output->text.data() + output->size, piece, taken);
  output->size += taken;
  if (taken < size) std::longjmp(output->full, 1);
}

// Spends one of `budget` on each part, each time that it is used.
void count_parts(const demangle_component* part, int& budget) {
  // The layout of the later kinds varies with libiberty's version.
  if (!part || --budget < 0 || part->type > DEMANGLE_COMPONENT_THROW_SPEC) return;
  switch (part->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
      return;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
      return count_parts(part->u.s_unary_num.sub, budget);
    default:
      count_parts(part->u.s_binary.left, budget);
      count_parts(part->u.s_binary.right, budget);
  }
}

// The demangler searches a whole type for a parameter pack without printing, so `append` cannot stop it.
bool pack_search_is_bounded(const std::string& symbol) {
  const auto has = [&](const char* code) { return symbol.find(code) != std::string::npos; };
  if (!has("Dp") && !has("sp") && !has("sZ")) return true;
  void* memory = nullptr;
  int budget = kMaxExpandedParts;
  count_parts(cplus_demangle_v3_components(symbol.c_str(), DMGL_ANSI, &memory), budget);
  std::free(memory);
  return budget >= 0;
}

bool demangle(const std::string& symbol, Output& output) {
  const std::string head = symbol.substr(0, kMaxCxxSymbolLength);
  if (setjmp(output.full) != 0) return true;
  if (rust_demangle_callback(symbol.c_str(), 0, append, &output)) return true;
  output.size = 0;
  return pack_search_is_bounded(head) && cplus_demangle_v3_callback(head.c_str(), DMGL_ANSI, append, &output) != 0;
}

// Only a whole word between single dots is a suffix: Go has "main.warmCache", and Rust writes "::" as "..".
std::string_view without_clone_suffix(std::string_view symbol) {
  for (const std::string_view word : {".cold", ".part", ".isra", ".constprop", ".lto_priv", ".llvm", ".warm"}) {
    const std::size_t start = symbol.rfind(word);
    if (start == std::string_view::npos || start == 0 || symbol[start - 1] == '.') continue;
    const std::string_view rest = symbol.substr(start + word.size());
    if (rest.empty() || rest.starts_with('.')) return without_clone_suffix(symbol.substr(0, start));
  }
  return symbol;
}

}  // namespace

std::string function_name(std::string_view symbol) {
  std::string name(without_clone_suffix(symbol.substr(0, kMaxNameLength)));
  Output output;
  if (!name.starts_with('_') || !demangle(name, output)) return name;
  return {output.text.data(), output.size};
}

std::string data_name(std::string_view symbol) {
  std::string name = function_name(symbol);
  for (std::size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;)
    name.erase(tag, std::min(name.find(']', tag), name.size()) + 1 - tag);
  constexpr std::string_view kPrivate = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kPrivate, at)) != std::string::npos;) name.erase(at, kPrivate.size());
  return name;
}

}  // namespace livebytes
