// libFuzzer's entry point, for the target that LIVEBYTES_FUZZ names.
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("LIVEBYTES_FUZZ");
  for (const livebytes::fuzz::Target& target : livebytes::fuzz::kTargets) {
    if (!name || target.name != name) continue;
    target.run({data, size});
    return 0;
  }
  throw std::invalid_argument("LIVEBYTES_FUZZ names no target");
}
