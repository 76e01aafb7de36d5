// The arm64 classes against Capstone's text, which is more reliable than its record of written registers.
#include <capstone.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <sstream>

#include "tests/unit/machine_code.h"

namespace livebytes::test {
namespace {

Flow flow_by_capstone(const cs_insn& decoded) {
  const std::string name = decoded.mnemonic;
  if (name == "ret") return Flow::kReturn;
  if (name == "brk") return Flow::kStop;
  if (name == "bl" || name == "blr") return Flow::kCall;
  if (name == "b" || name == "br") return Flow::kJump;
  const bool tests = name == "cbz" || name == "cbnz" || name == "tbz" || name == "tbnz";
  return tests || name.starts_with("b.") ? Flow::kBranch : Flow::kNext;
}

Register register_named(const std::string& name) {
  if (name == "sp" || name == "wsp") return 31;
  const bool general = name.size() > 1 && (name[0] == 'x' || name[0] == 'w') && std::isdigit(name[1]);
  return general ? std::stoi(name.substr(1)) : kNoRegister;
}

std::vector<std::string> words_of(std::string operands) {
  std::ranges::replace_if(
      operands, [](char c) { return c == ',' || c == '[' || c == ']' || c == '!' || c == '#'; }, ' ');
  std::istringstream stream(operands);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::uint32_t written_by(const Instruction& instruction) {
  std::uint32_t written = instruction.clobbers;
  for (const Effect& effect : instruction.effects) {
    using Kind = Effect::Kind;
    if (effect.kind != Kind::kStore && effect.kind != Kind::kStoreUnknown && effect.kind != Kind::kCompare)
      written |= 1U << effect.reg;
  }
  return written;
}

void expect_no_write_to_be_missed(const Instruction& instruction, const std::string& name,
                                  const std::string& operands) {
  const std::vector<std::string> words = words_of(operands);
  const auto expect_written = [&](const std::string& word) {
    const Register reg = register_named(word);
    EXPECT_TRUE(reg == kNoRegister || written_by(instruction) >> reg & 1) << word;
  };
  const bool stores = name.starts_with("st");
  const bool exclusive = name.starts_with("stx") || name.starts_with("stlx");
  const bool compares = name == "cmp" || name == "cmn" || name == "tst" || name.starts_with("ccm");
  if (!words.empty() && !compares && (!stores || exclusive)) expect_written(words[0]);
  if (name.starts_with("ld") && (name.ends_with('p') || name == "ldpsw")) expect_written(words[1]);
  if (operands.ends_with('!') || (operands.find("], ") != std::string::npos && (stores || name.starts_with("ld"))))
    expect_written(words_of(operands.substr(operands.rfind('[')))[0]);
  const auto is_store = [](const Effect& effect) {
    return effect.kind == Effect::Kind::kStore || effect.kind == Effect::Kind::kStoreUnknown;
  };
  EXPECT_TRUE(!stores || std::ranges::any_of(instruction.effects, is_store));
}

// Returns whether the instruction is of a form whose sum the text gives plainly.
bool expect_the_same_sum(const Instruction& instruction, const std::string& name, const std::string& operands) {
  const std::vector<std::string> words = words_of(operands);
  const bool moves = name == "ldr" || name == "str" || name == "ldur" || name == "stur";
  const bool computes = name == "add" || name == "sub" || name == "and" || name == "lsr";
  if ((!moves && !computes) || words.size() != 3 || words[0][0] != 'x' || words[0] == "xzr" ||
      operands.find('#') == std::string::npos || instruction.effects.empty())
    return false;
  const bool negative = words[2][0] == '-';
  const std::uint64_t constant = std::stoull(words[2].substr(negative), nullptr, 0);
  const bool after = operands.find("], ") != std::string::npos;
  const Effect& effect = after ? instruction.effects.back() : instruction.effects.front();
  EXPECT_EQ(effect.sum,
            (Sum{.base = register_named(words[1]),
                 .offset = static_cast<std::int64_t>(negative || name == "sub" ? 0 - constant : constant)}));
  EXPECT_EQ(instruction.effects.front().reg, register_named(words[0]));
  return true;
}

TEST(Arm64Classes, AgreeWithCapstoneOnRandomWords) {
  csh decoder = 0;
  ASSERT_EQ(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder), CS_ERR_OK);
  cs_insn* decoded = cs_malloc(decoder);
  std::mt19937 random(3);
  int targets = 0;
  int sums = 0;
  for (int round = 0; round < 100000 && !HasFailure(); ++round) {
    auto word = static_cast<std::uint32_t>(random());
    // Chance alone would never give ret, br, blr or brk.
    constexpr std::array<std::uint32_t, 4> kRare{0xd65f03c0, 0xd61f0000, 0xd63f0000, 0xd4200000};
    if (round < 100) word = kRare.at(round % 4) | (round % 4 == 0 ? 0 : word & 0x3e0);
    const Bytes code = bytes_of({&word, 1});
    const std::uint8_t* next = code.data();
    std::size_t left = code.size();
    std::uint64_t address = kEntry;
    if (!cs_disasm_iter(decoder, &next, &left, &address, decoded)) continue;
    const Instruction instruction = decode(code, kEntry, Cpu::kArm64).at(0);
    // Only newer versions of Capstone know these, and they are not for probes.
    if (instruction.probing == Probing::kNever &&
        (instruction.flow == Flow::kJump || instruction.flow == Flow::kBranch))
      continue;
    const std::string operands = decoded->op_str;
    SCOPED_TRACE(std::string(decoded->mnemonic) + " " + operands);
    EXPECT_EQ(instruction.flow, flow_by_capstone(*decoded));
    std::optional<std::uint64_t> target;
    const std::size_t constant = operands.rfind('#');
    if (instruction.flow != Flow::kNext && instruction.flow != Flow::kStop && constant != std::string::npos) {
      target = std::stoull(operands.substr(constant + 1), nullptr, 0);
      ++targets;
    }
    EXPECT_EQ(instruction.target, target);
    if (instruction.flow != Flow::kNext) continue;
    expect_no_write_to_be_missed(instruction, decoded->mnemonic, operands);
    sums += expect_the_same_sum(instruction, decoded->mnemonic, operands);
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  EXPECT_GT(targets, 5000);
  EXPECT_GT(sums, 500);
}

TEST(Arm64Classes, EachConditionHoldsAfterTheComparisonsThatItNames) {
  for (const std::int64_t left : {INT64_MIN, -1L, 0L, 1L, INT64_MAX}) {
    for (const std::int64_t right : {INT64_MIN, -1L, 0L, 1L, INT64_MAX}) {
      std::int64_t difference = 0;
      const bool overflows = __builtin_sub_overflow(left, right, &difference);
      const bool carries = static_cast<std::uint64_t>(left) >= static_cast<std::uint64_t>(right);
      const unsigned row = (difference < 0) << 3 | (difference == 0) << 2 | carries << 1 | overflows;
      // eq, hs, mi, vs, hi, ge, gt; each is followed by its opposite.
      const std::array holds{left == right, carries,     difference < 0, overflows, carries && left != right,
                             left >= right, left > right};
      for (std::uint32_t code = 0; code < 2 * holds.size(); ++code) {
        const std::uint32_t word = 0x54000000 | code;
        const auto condition =
            decode(bytes_of({&word, 1}), kEntry, Cpu::kArm64).at(0).condition.value_or(lb_condition());
        EXPECT_EQ(condition.table >> row & 1, holds.at(code / 2) != (code % 2 == 1)) << code;
      }
      const Convention& convention = convention_of(Cpu::kArm64);
      EXPECT_EQ(convention.flags_if_above >> row & 1, carries && left != right);
      EXPECT_EQ(convention.flags_if_below >> row & 1, !carries);
    }
  }
}

}  // namespace
}  // namespace livebytes::test
