// Unwind rules for Go's functions, which have no .eh_frame entries.
#pragma once

#include "abi/unwind.h"
#include "elf/elf_file.h"

namespace livebytes {

struct RuleRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  lb_rule rule{};
};

// Empty for a file that has no Go code.
Result<std::vector<RuleRange>> go_rules(const ElfFile& file);

}  // namespace livebytes
