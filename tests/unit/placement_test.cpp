// Where probes go in small pieces of x86-64 and arm64 code.
#include "machine_code/placement.h"

#include <gtest/gtest.h>

#include "machine_code/large_frees.h"
#include "tests/unit/machine_code.h"

namespace livebytes::test {
namespace {

constexpr std::uint8_t kFirstArgument = 1;
constexpr std::uint8_t kSecondArgument = 2;
// The entry, where the kernel must single-step.
constexpr int kStepped = -1;

int entry_offset(Bytes code, Cpu cpu, std::uint8_t arguments, bool for_return_probe) {
  Function function(code, cpu);
  const auto [address, point] = place_entry_probe(function.graph(), arguments, for_return_probe);
  const auto offset = static_cast<int>(address - kEntry);
  EXPECT_TRUE(!point.stepped || offset == 0);
  return point.stepped ? kStepped : offset;
}

int x86(const std::vector<std::uint8_t>& code, std::uint8_t arguments = kFirstArgument, bool for_return_probe = true) {
  return entry_offset(code, Cpu::kX86, arguments, for_return_probe);
}

int arm64(const std::vector<std::uint32_t>& code, std::uint8_t arguments = kFirstArgument,
          bool for_return_probe = true) {
  return entry_offset(bytes_of(code), Cpu::kArm64, arguments, for_return_probe);
}

// Each point as "offset kind", such as "4 whole" or "9 ends stepped".
std::string summary_of(const Points& points) {
  std::string text;
  for (const auto& [address, point] : points) {
    const bool ends = point.endings[0].kind != LB_ENDING_NONE || point.endings[1].kind != LB_ENDING_NONE;
    text += (text.empty() ? "" : ", ") + std::to_string(address - kEntry);
    text += point.begins == LB_BEGINS_NEVER ? " ends" : ends ? " whole" : " begins";
    if (point.stepped) text += " stepped";
  }
  return text;
}

std::string placed(const std::vector<std::uint8_t>& code, CallShape shape = {.is_leaf = true}) {
  shape.arguments = kFirstArgument;
  Function function(code, Cpu::kX86);
  return summary_of(place_call_probes(function.graph(), shape)->points);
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

TEST(PlacementX86, NeverPassesAStore) {
  EXPECT_EQ(x86({0x48, 0x89, 0x37, 0x55, 0x5d, 0xc3}), kStepped);  // mov [rdi], rsi; push rbp
}

TEST(PlacementX86, PassesAChangeToTheFrameUnlessForAReturnProbe) {
  EXPECT_EQ(x86({0x48, 0x83, 0xec, 0x08, 0x55, 0xc3}, kFirstArgument, false), 4);
  EXPECT_EQ(x86({0x48, 0x83, 0xec, 0x08, 0x55, 0xc3}), kStepped);  // sub rsp, 8
  EXPECT_EQ(x86({0x48, 0x89, 0xe5, 0x53, 0xc3}), kStepped);        // mov rbp, rsp
}

TEST(PlacementX86, NeverEntersALoop) {
  EXPECT_EQ(x86({0x90, 0x48, 0x85, 0xff, 0x75, 0xfb, 0xc3}), kStepped);  // nop; 1: test; jne 1b
  EXPECT_EQ(x86({0x90, 0x55, 0x5d, 0xe2, 0xfc, 0xc3}), kStepped);        // nop; 1: push; pop; loop 1b
}

TEST(PlacementX86, RefusesCodeThatItCannotDecode) {
  for (const std::vector<std::uint8_t>& code :
       {std::vector<std::uint8_t>{0x90, 0x55, 0x06}, {0xeb, 0x01, 0x31, 0xc0, 0xc3}})
    EXPECT_FALSE(Function(code, Cpu::kX86).built());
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

TEST(PlacementArm64, PassesSavingTheReturnAddressUnlessForAReturnProbe) {
  EXPECT_EQ(arm64({kBti, kPaciasp, kPushFrame, kCbz, kRet}, kFirstArgument, false), 12);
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

// 0: mov rax, [rsi]; 3: test rax, rax; 6: je 12; 8: mov [rsi], rdx; 11: ret; 12: ud2
const std::vector<std::uint8_t> kPopsAList{0x48, 0x8b, 0x06, 0x48, 0x85, 0xc0, 0x74,
                                           0x04, 0x48, 0x89, 0x16, 0xc3, 0x0f, 0x0b};

TEST(CallPlacement, OneBranchTellsOfAWholeFastPath) { EXPECT_EQ(placed(kPopsAList), "6 whole"); }

TEST(CallPlacement, ASizeThatIsLostTakesAProbeBeforeThat) {
  std::vector<std::uint8_t> code{0x53, 0x5b, 0x31, 0xff};  // push rbx; pop rbx; xor edi, edi
  code.insert(code.end(), kPopsAList.begin(), kPopsAList.end());
  EXPECT_EQ(placed(code), "0 begins, 10 ends");
}

TEST(CallPlacement, AResultThatIsSettledOnlyAfterTheLastBranchTakesASteppedProbe) {
  EXPECT_EQ(placed({0x53, 0x5b, 0x48, 0x0f, 0xc1, 0x06, 0xc3}), "6 whole stepped");  // xadd [rsi], rax
}

TEST(CallPlacement, AnAddressInTheFileIsNoResult) {
  EXPECT_EQ(placed({0x53, 0x5b, 0x48, 0x8d, 0x05, 0, 1, 0, 0, 0xc3}), "9 whole stepped");  // lea rax, [rip + 256]
}

TEST(CallPlacement, AFunctionThatMayThrowEndsOnlyAfterItsLastTest) {
  // 0: push rbx; 1: pop rbx; 2: test rax, rax; 5: js 10 (hinted, so that no probe can go there); 8: nop; 9: ret; 10:
  // ud2
  const std::vector<std::uint8_t> code{0x53, 0x5b, 0x48, 0x85, 0xc0, 0x3e, 0x78, 0x02, 0x90, 0xc3, 0x0f, 0x0b};
  EXPECT_EQ(placed(code), "0 whole");
  EXPECT_EQ(placed(code, {.end_rule = EndRule::kAfterFailures}), "9 whole stepped");
}

TEST(CallPlacement, AVariableWhoseAddressIsHandedOutIsNotTrusted) {
  // 0: push rdi; 1: mov rsi, rsp; 4: mov [rdx], rcx; 7: pop rax; 8: ret
  EXPECT_EQ(placed({0x57, 0x48, 0x89, 0xe6, 0x48, 0x89, 0x0a, 0x58, 0xc3}), "8 whole stepped");
  EXPECT_EQ(placed({0x57, 0x48, 0x89, 0xce, 0x48, 0x89, 0x0a, 0x58, 0xc3}), "0 whole");  // mov rsi, rcx
}

TEST(CallPlacement, CodeThatAJumpTableMayEnterIsProbedAtEachReturn) {
  // 0: push rbx; 1: pop rbx; 2: test rsi, rsi; 5: je 10; 7: jmp rsi; 9: ret; 10: ret
  EXPECT_EQ(placed({0x53, 0x5b, 0x48, 0x85, 0xf6, 0x74, 0x03, 0xff, 0xe6, 0xc3, 0xc3}),
            "0 begins, 7 ends stepped, 9 ends stepped, 10 ends stepped");
}

TEST(CallPlacement, AStoreThroughTheOutPointerGivesTheBlock) {
  // 0: push rbx; 1: pop rbx; 2: mov [rsi], rdx; 5: xor eax, eax; 7: ret
  const std::vector<std::uint8_t> code{0x53, 0x5b, 0x48, 0x89, 0x16, 0x31, 0xc0, 0xc3};
  EXPECT_EQ(placed(code, {.end_rule = EndRule::kAfterStores, .out_pointer = LB_X86_SI}), "0 whole");
  EXPECT_EQ(placed(code, {.end_rule = EndRule::kAfterStores, .out_pointer = LB_X86_CX}), "7 whole stepped");
}

TEST(CallPlacement, APathOfSmallRequestsGetsNoProbeIfOnlyLargeOnesAreWanted) {
  // 0: cmp rdi, 1024; 7: ja 23; 9: the fast path; 23: the same, for the rest
  std::vector<std::uint8_t> code{0x48, 0x81, 0xff, 0x00, 0x04, 0x00, 0x00, 0x77, 0x0e};
  for (int path = 0; path < 2; ++path) code.insert(code.end(), kPopsAList.begin(), kPopsAList.end());
  const auto from = [](std::uint64_t least) { return CallShape{.is_leaf = true, .assumptions = {least, LB_X86_DI}}; };
  EXPECT_EQ(placed(code, from(1025)), "29 whole");
  EXPECT_NE(placed(code, from(1024)), "29 whole");
}

TEST(CallPlacement, InAFileWithRestartableSequencesOnlyEntriesAndExitsTakeProbes) {
  CodeIndex index = index_of(kPopsAList, Cpu::kX86, {kEntry, kEntry + kPopsAList.size()});
  index.note_restartable_code();
  const auto graph = build_flow_graph(index, kEntry, 0, kNothingIsProbed);
  EXPECT_EQ(summary_of(place_call_probes(*graph, {.arguments = kFirstArgument, .is_leaf = true})->points),
            "11 whole stepped");
}

TEST(CallPlacement, AFreeEndsInItsLastCallOnlyIfLittleFollowsThat) {
  const auto helpers_with = [](std::size_t stores) {
    // push rbx; call to the function after this one; mov [rsi], edx, so many times; pop rbx; ret
    std::vector<std::uint8_t> code{0x53, 0xe8, static_cast<std::uint8_t>(2 * stores + 2), 0, 0, 0};
    for (std::size_t store = 0; store < stores; ++store) code.insert(code.end(), {0x89, 0x16});
    code.insert(code.end(), {0x5b, 0xc3, 0xc3});
    const Function free(code, Cpu::kX86, kEntry, code.size() - 1);
    const CallShape shape{.arguments = kFirstArgument, .begins_at_entry = true, .end_rule = EndRule::kAfterStores};
    return place_call_probes(ended_by_last_calls(free.graph()), shape)->helpers.size();
  };
  EXPECT_EQ(helpers_with(1), 1);
  EXPECT_EQ(helpers_with(2), 0);
}

TEST(FlowGraphs, OfOneFileShareALimitOnWork) {
  std::vector<std::uint8_t> code(30'000, 0x90);
  code.push_back(0xc3);
  CodeIndex index = index_of(code, Cpu::kX86, {kEntry, kEntry + code.size()});
  int built = 0;
  while (built < 100 && build_flow_graph(index, kEntry + built, 0, kNothingIsProbed)) ++built;
  EXPECT_GT(built, 1);
  EXPECT_LT(built, 100);
}

TEST(PlacementArm64, NoProbeGoesBetweenAnExclusiveLoadAndItsStore) {
  // ldaxr x1, [x0]; cbz; stxr w2, x3, [x0]; cbz; ret
  const std::vector<std::uint32_t> words{0xc85ffc01, kCbz, 0xc8027c03, kCbz, kRet};
  const std::vector<Instruction> code = decode_arm64(bytes_of(words), kEntry);
  EXPECT_EQ(code[1].probing, Probing::kNever);
  EXPECT_EQ(code[3].probing, Probing::kEmulated);
}

TEST(LargeFrees, AreProbedPastTheTestOfTheirHeader) {
  // 0: mov rax, [rdi - 8]; 4: cmp rax, 1056; 10: ja 16; 12: mov [rsi], rdi; 15: ret; 16: push rbx; pop rbx; mov [rdx],
  // rdi; ret
  const std::vector<std::uint8_t> code{0x48, 0x8b, 0x47, 0xf8, 0x48, 0x3d, 0x20, 0x04, 0x00, 0x00, 0x77,
                                       0x04, 0x48, 0x89, 0x3e, 0xc3, 0x53, 0x5b, 0x48, 0x89, 0x3a, 0xc3};
  Function free(code, Cpu::kX86);
  EXPECT_EQ(summary_of(place_large_free_probes(free.index(), free.graph(), 4096, kNothingIsProbed).value_or(Points())),
            "16 begins");
  EXPECT_FALSE(place_large_free_probes(free.index(), free.graph(), 1056, kNothingIsProbed));
}

TEST(CallPlacement, Arm64FindsTheSizeAndTheReturnAddressWhereTheyWereSaved) {
  // mov x19, x0; ldr x0, [x1]; cbz x0, +16; mov x19, xzr; ldp x29, x30, [sp], #16; ret; brk
  const std::vector<std::uint32_t> code{kPushFrame, 0xaa0003f3, 0xf9400020, 0xb4000080,
                                        0xaa1f03f3, 0xa8c17bfd, kRet,       0xd4200000};
  Function function(bytes_of(code), Cpu::kArm64);
  const Points points = place_call_probes(function.graph(), {.arguments = kFirstArgument, .is_leaf = true})->points;
  ASSERT_EQ(summary_of(points), "12 whole");
  const lb_point& point = points.begin()->second;
  EXPECT_EQ(point.arguments[0].base, 19);
  EXPECT_EQ(point.cfa.offset, 16);
  EXPECT_TRUE(point.return_address.loads && point.return_address.offset == 8);
  EXPECT_TRUE(point.condition.mask == UINT64_MAX && point.condition.table == 1);
}

}  // namespace
}  // namespace livebytes::test
