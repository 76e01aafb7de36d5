// Where probes go in x86-64 and arm64 code, and the arm64 class table against Capstone.
#include "machine_code/placement.h"

#include <capstone.h>
#include <gtest/gtest.h>

#include <random>

namespace livebytes::test {
namespace {

constexpr std::uint64_t kEntry = 0x10000000;
constexpr std::uint8_t kFirstArgument = 1;
constexpr std::uint8_t kSecondArgument = 2;
// The entry, where the kernel must single-step.
constexpr int kStepped = -1;

int offset_of(const Placement& placement) {
  const auto offset = static_cast<int>(placement.address - kEntry);
  EXPECT_TRUE(placement.emulated || offset == 0);
  return placement.emulated ? offset : kStepped;
}

int x86(const std::vector<std::uint8_t>& code, std::uint8_t arguments = kFirstArgument) {
  return offset_of(place_entry_probe(code, kEntry, Cpu::kX86, arguments));
}

Bytes bytes_of(std::span<const std::uint32_t> words) {
  return {reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes()};
}

int arm64(const std::vector<std::uint32_t>& code, std::uint8_t arguments = kFirstArgument) {
  return offset_of(place_entry_probe(bytes_of(code), kEntry, Cpu::kArm64, arguments));
}

TEST(PlacementX86, TakesTheJumpAfterATest) { EXPECT_EQ(x86({0x48, 0x85, 0xff, 0x74, 0x01, 0x90, 0xc3}), 3); }

TEST(PlacementX86, TakesThePushAfterEndbr64) {
  EXPECT_EQ(x86({0xf3, 0x0f, 0x1e, 0xfa, 0x55, 0xc3}), 4);        // push rbp
  EXPECT_EQ(x86({0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0x57, 0xc3}), 4);  // push r15
}

TEST(PlacementX86, NeverPassesAWriteToAWantedArgument) {
  const std::vector<std::uint8_t> code{0x31, 0xff, 0x55, 0xc3};  // xor edi, edi; push rbp
  EXPECT_EQ(x86(code, kFirstArgument), kStepped);
  EXPECT_EQ(x86(code, kSecondArgument), 2);
  EXPECT_EQ(x86({0x40, 0xb7, 0x01, 0x55, 0xc3}), kStepped);  // mov dil, 1
  EXPECT_EQ(x86({0x48, 0x97, 0x55, 0xc3}), kStepped);        // xchg rdi, rax
}

TEST(PlacementX86, NeverPassesAChangeToTheFrame) {
  EXPECT_EQ(x86({0x48, 0x83, 0xec, 0x08, 0x55, 0xc3}), kStepped);  // sub rsp, 8
  EXPECT_EQ(x86({0x48, 0x89, 0xe5, 0x53, 0xc3}), kStepped);        // mov rbp, rsp
}

TEST(PlacementX86, NeverEntersALoop) {
  EXPECT_EQ(x86({0x90, 0x48, 0x85, 0xff, 0x75, 0xfb, 0xc3}), kStepped);  // nop; 1: test; jne 1b
  EXPECT_EQ(x86({0x90, 0x55, 0x5d, 0xe2, 0xfc, 0xc3}), kStepped);        // nop; 1: push; pop; loop 1b
}

TEST(PlacementX86, StaysAtTheEntryOfCodeThatItCannotDecode) {
  EXPECT_EQ(x86({0x90, 0x55, 0x06}), kStepped);
  EXPECT_EQ(x86({}), kStepped);
}

// The kernel refuses a probe on the first, and single-steps the others.
TEST(PlacementX86, AvoidsPrefixesThatTheKernelDoesNotEmulate) {
  EXPECT_EQ(x86({0x48, 0x85, 0xff, 0x3e, 0x74, 0x01, 0x90, 0xc3}), kStepped);  // je, hinted as taken
  EXPECT_EQ(x86({0x90, 0x48, 0x55, 0xc3}), kStepped);                          // rex.w push rbp
  EXPECT_EQ(x86({0x90, 0xff, 0xf5, 0xc3}), kStepped);                          // push rbp, long form
}

constexpr std::uint32_t kBti = 0xd503245f;
constexpr std::uint32_t kPaciasp = 0xd503233f;
constexpr std::uint32_t kPushFrame = 0xa9bf7bfd;  // stp x29, x30, [sp, #-16]!
constexpr std::uint32_t kCbz = 0xb4000020;        // cbz x0, .+4
constexpr std::uint32_t kRet = 0xd65f03c0;

TEST(PlacementArm64, TakesTheCbzAtOrAfterTheEntry) {
  EXPECT_EQ(arm64({kCbz, kRet}), 0);
  EXPECT_EQ(arm64({kBti, kCbz, kRet}), 4);
}

TEST(PlacementArm64, NeverPassesSigningOrSavingTheReturnAddress) {
  EXPECT_EQ(arm64({kBti, kPaciasp, kCbz, kRet}), kStepped);
  EXPECT_EQ(arm64({kBti, kPushFrame, kCbz, kRet}), kStepped);
}

TEST(PlacementArm64, NeverPassesAWriteToAWantedArgument) {
  const std::vector<std::uint32_t> code{0xaa0103e0, kCbz, kRet};  // mov x0, x1
  EXPECT_EQ(arm64(code, kFirstArgument), kStepped);
  EXPECT_EQ(arm64(code, kSecondArgument), 4);
}

TEST(PlacementArm64, PassesAComparisonButNotAWriteToTheStackPointer) {
  EXPECT_EQ(arm64({0xf100041f, kCbz, kRet}), 4);         // cmp x0, #1
  EXPECT_EQ(arm64({0xeb01001f, kCbz, kRet}), 4);         // cmp x0, x1
  EXPECT_EQ(arm64({0xea01001f, kCbz, kRet}), 4);         // tst x0, x1
  EXPECT_EQ(arm64({0xf240001f, kCbz, kRet}), 4);         // tst x0, #1
  EXPECT_EQ(arm64({0xd10043ff, kCbz, kRet}), kStepped);  // sub sp, sp, #16
}

TEST(PlacementArm64, NeverEntersALoop) {
  EXPECT_EQ(arm64({kBti, kCbz, 0x17ffffff}), kStepped);        // b .-4
  EXPECT_EQ(arm64({kBti, kCbz, 0x54fffff1, kRet}), kStepped);  // bc.ne .-4
}

Flow flow_by_capstone(const cs_insn& decoded) {
  const std::string name = decoded.mnemonic;
  if (name == "ret") return Flow::kReturn;
  if (name == "brk") return Flow::kStop;
  if (name == "bl" || name == "blr") return Flow::kCall;
  if (name == "b" || name == "br") return Flow::kJump;
  const bool tests = name == "cbz" || name == "cbnz" || name == "tbz" || name == "tbnz";
  return tests || name.starts_with("b.") ? Flow::kBranch : Flow::kNext;
}

// Judges by the text, which is more reliable than Capstone's record of written registers.
void expect_the_written_register(const Instruction& instruction, const cs_insn& decoded) {
  const std::string name = decoded.mnemonic;
  const std::string operands = decoded.op_str;
  unsigned arguments = 0;
  if (name != "cmp" && name != "cmn" && name != "tst" && operands.substr(1, 2) != "zr") {
    ASSERT_TRUE(operands[0] == 'x' || operands[0] == 'w');
    ASSERT_TRUE(std::isdigit(operands[1]));
    ASSERT_TRUE(!name.starts_with("st") && !operands.ends_with('!') && operands.find("],") == std::string::npos);
    const int number = std::stoi(operands.substr(1));
    ASSERT_LT(number, 19);
    arguments = number < 8 ? 1U << number : 0;
  }
  ASSERT_EQ(instruction.written_arguments, arguments);
}

TEST(Arm64Classes, AgreeWithCapstoneOnRandomWords) {
  csh decoder = 0;
  ASSERT_EQ(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder), CS_ERR_OK);
  cs_insn* decoded = cs_malloc(decoder);
  std::mt19937 random(3);
  int targets = 0;
  int writes = 0;
  for (int round = 0; round < 100000 && !HasFailure(); ++round) {
    auto word = static_cast<std::uint32_t>(random());
    // Chance alone would never give ret, br, blr or brk.
    constexpr std::array<std::uint32_t, 4> kRare{0xd65f0000, 0xd61f0000, 0xd63f0000, 0xd4200000};
    if (round < 100) word = kRare.at(round % 4) | (word & 0x3e0);
    const Bytes code = bytes_of({&word, 1});
    const std::uint8_t* next = code.data();
    std::size_t left = code.size();
    std::uint64_t address = kEntry;
    if (!cs_disasm_iter(decoder, &next, &left, &address, decoded)) continue;
    const Instruction instruction = decode(code, kEntry, Cpu::kArm64).at(0);
    // Only newer versions of Capstone know these, and they are not for probes.
    if (!instruction.emulated && (instruction.flow == Flow::kJump || instruction.flow == Flow::kBranch)) continue;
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
    if (!instruction.keeps_frame) continue;
    expect_the_written_register(instruction, *decoded);
    ++writes;
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  EXPECT_GT(targets, 5000);
  EXPECT_GT(writes, 5000);
}

}  // namespace
}  // namespace livebytes::test
