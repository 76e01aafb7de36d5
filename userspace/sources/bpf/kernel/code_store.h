// The unwind tables in the kernel, and which of them serves each range of each process.
#pragma once

#include <map>
#include <memory>

#include "sources/bpf/kernel/programs.h"
#include "unwind/unwind_table.h"

namespace livebytes {

struct StoredUnwindTable {
  std::uint32_t start = 0;
  std::uint32_t words = 0;
  std::uint32_t first_page = 0;
  std::uint32_t page_count = 0;
};

// The fewest prefixes that cover exactly [start, end).
std::vector<lb_code_key> prefixes_of(std::uint32_t slot, std::uint64_t start, std::uint64_t end);

class CodeStore {
 public:
  explicit CodeStore(const Programs& programs) : programs_(programs) {}

  // The table's space is freed with the last pointer to it.
  Result<std::shared_ptr<const StoredUnwindTable>> store(const UnwindTable& table);

  Status add_range(std::uint32_t slot, std::uint64_t start, std::uint64_t end, const lb_code& code);
  void remove_range(std::uint32_t slot, std::uint64_t start, std::uint64_t end);

 private:
  struct Chunk {
    UniqueFd map;
    std::shared_ptr<std::uint32_t[]> words;
  };

  Result<std::uint32_t> reserve(std::uint32_t words);
  void release(std::uint32_t start, std::uint32_t words);

  const Programs& programs_;
  RuleSet rules_;
  std::shared_ptr<lb_rule[]> kernel_rules_;
  std::vector<Chunk> chunks_;
  std::map<std::uint32_t, std::uint32_t> free_runs_;  // start to length
};

}  // namespace livebytes
