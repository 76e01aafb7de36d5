// Builds a file's unwind table, in the form that abi/unwind.h describes.
#pragma once

#include <cstring>
#include <unordered_map>
#include <vector>

#include "abi/unwind.h"
#include "base/byte_reader.h"
#include "unwind/go_rules.h"

namespace livebytes {

inline constexpr std::size_t kMaxTableRows = 16 << 20;
inline constexpr std::uint64_t kMaxCodeSpanBytes = 4ULL << 30;

// Numbers distinct rules. Rule 0 is LB_CFA_UNKNOWN; rule 1, LB_CFA_UNSUPPORTED, also stands in once the set is full.
class RuleSet {
 public:
  RuleSet();
  std::uint16_t number_of(const lb_rule& rule);
  [[nodiscard]] const std::vector<lb_rule>& rules() const { return rules_; }

 private:
  struct Hash {
    std::size_t operator()(const lb_rule& rule) const {
      return std::hash<std::string_view>()({reinterpret_cast<const char*>(&rule), sizeof(rule)});
    }
  };
  struct Equal {
    bool operator()(const lb_rule& left, const lb_rule& right) const {
      return std::memcmp(&left, &right, sizeof(left)) == 0;
    }
  };

  std::vector<lb_rule> rules_;
  std::unordered_map<lb_rule, std::uint16_t, Hash, Equal> numbers_;
};

struct UnwindTable {
  std::uint32_t first_page = 0;
  std::uint32_t page_count = 0;
  std::vector<std::uint32_t> words;
  std::vector<lb_rule> rules;  // what the rows' rule numbers mean
  bool damaged = false;        // some of the section could not be read
};

// `entry` is the file's entry point, or 0: code there that no entry describes is a thread's first frame.
Result<UnwindTable> build_unwind_table(Bytes eh_frame, std::uint64_t address, Cpu cpu, std::uint64_t entry,
                                       std::span<const RuleRange> other_code = {});
// A file with no .eh_frame and no Go code gives an empty table.
Result<UnwindTable> build_unwind_table(const ElfFile& file);

}  // namespace livebytes
