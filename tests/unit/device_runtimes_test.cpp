// Which blocks a reset frees, and the warning of a torch_npu that cannot be probed.
#include <gtest/gtest.h>

#include "sources/bpf/count/bound_blocks.h"
#include "sources/bpf/plan/npu_reports.h"

namespace livebytes::test {
namespace {

class DeviceResets : public testing::Test {
 protected:
  void call(std::string_view function, const lb_handle_event& event) { blocks_.apply(event, function, false); }
  void allocate(std::string_view function, std::uint32_t tid, std::uint64_t address, std::uint64_t time = 0) {
    call(
        function,
        {.operation = LB_OP_ACQUIRE_BOUND, .time_ns = time, .address = address, .size = 100, .tid = tid, .device = -1});
  }
  [[nodiscard]] std::size_t live() const { return memory_->live().size(); }
  [[nodiscard]] bool doubts() const { return blocks_.doubt().has_value(); }

 private:
  std::shared_ptr<Handles> memory_ = std::make_shared<Handles>();
  BoundBlocks blocks_{memory_};
};

TEST_F(DeviceResets, EachThreadHasItsOwnContext) {
  call("cuCtxCreate_v2", {.operation = LB_OP_CREATE_CONTEXT, .handle = 7, .tid = 1});
  call("cuCtxSetCurrent", {.operation = LB_OP_SET_CONTEXT, .handle = 7, .tid = 2});
  for (const std::uint32_t tid : {1, 2, 3}) allocate("cuMemAlloc_v2", tid, tid);
  call("cuCtxDestroy_v2", {.operation = LB_OP_DESTROY_CONTEXT, .handle = 7, .tid = 1});
  EXPECT_EQ(live(), 1);
  EXPECT_FALSE(doubts());
  call("cuCtxDestroy_v2", {.operation = LB_OP_DESTROY_CONTEXT, .handle = 8, .tid = 3});
  EXPECT_EQ(live(), 1);
  EXPECT_TRUE(doubts());
}

TEST_F(DeviceResets, AfterALateAttachOnlyTheResettingThreadsDeviceIsKnown) {
  allocate("hipMalloc", 1, 1);
  allocate("hipMalloc", 2, 2);
  call("hipDeviceReset", {.operation = LB_OP_RESET_DEVICE, .tid = 1, .device = -1});
  EXPECT_EQ(live(), 1);
  EXPECT_TRUE(doubts());
}

TEST_F(DeviceResets, AFreeThatIsToldLateLeavesTheNextBlockAtItsAddress) {
  allocate("cuMemAlloc_v2", 1, 4096, 10);
  allocate("cuMemAlloc_v2", 2, 4096, 20);
  call("cuMemFree_v2", {.operation = LB_OP_RELEASE, .time_ns = 10, .address = 4096, .tid = 1});
  EXPECT_EQ(live(), 1);
}

TEST(NpuReports, OnlyAStrippedTorchNpuUnderTheTensorViewIsWarnedOf) {
  const FunctionChoice probed{.functions = {{1, {.name = kNpuReportSymbol}}}};
  EXPECT_TRUE(missing_npu_reports("/lib/libtorch_npu.so", {View::kTensor}, {}));
  EXPECT_FALSE(missing_npu_reports("/lib/libtorch_npu.so", {View::kTensor}, probed));
  EXPECT_FALSE(missing_npu_reports("/lib/libtorch_npu.so", {View::kDevice}, {}));
  EXPECT_FALSE(missing_npu_reports("/lib/libtorch_cpu.so", {View::kTensor}, {}));
}

}  // namespace
}  // namespace livebytes::test
