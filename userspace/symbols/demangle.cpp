#include "symbols/demangle.h"

#include <array>
#include <csetjmp>
#include <cstring>

// Stops libiberty from declaring a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace livebytes {
namespace {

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

bool demangle(const char* symbol, Output& output) {
  if (setjmp(output.full) != 0) return true;
  if (rust_demangle_callback(symbol, 0, append, &output)) return true;
  output.size = 0;
  return cplus_demangle_v3_callback(symbol, DMGL_ANSI, append, &output) != 0;
}

}  // namespace

std::string function_name(std::string_view symbol) {
  for (const std::string_view suffix : {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".warm"}) {
    symbol = symbol.substr(0, symbol.find(suffix));
  }
  std::string name(symbol.substr(0, kMaxNameLength));
  Output output;
  if (!name.starts_with('_') || !demangle(name.c_str(), output)) return name;
  return {output.text.data(), output.size};
}

}  // namespace livebytes
