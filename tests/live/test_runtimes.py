"""Accelerator runtimes, played by stand-in libraries with the real names and signatures."""

import shutil
import sys

import pytest

from live.harness import BUILD, Target, attach, launch
from live.pythons import python_frames
from live.report import warnings

pytestmark = pytest.mark.host
CUDA, HIP, ACL, C10 = "libcuda.so.1", "libamdhip64.so", "libascendcl.so", "libc10.so"
NPU = "libtorch_npu.so"

# The names that the calls below use. `block` is the address or handle that the last call wrote to `out`.
PRELUDE = """
import sys
from ctypes import *
library = CDLL(sys.argv[1])
block, pitch, address = c_uint64(), c_uint64(), c_uint64(1 << 40)
out, size, null = byref(block), c_size_t(4096), c_void_p()
first, second, volume = c_uint64(), c_uint64(), (c_uint64 * 4)()
class Extent(Structure): _fields_ = [(name, c_size_t) for name in ("width", "height", "depth")]
def pause(word): print(word, flush=True); sys.stdin.readline()
def properties(*words): return (c_int * 8)(*words)
def fail_next(code): c_int.in_dll(library, "next_status").value = code
def reuse_address(): c_uint64.in_dll(library, "last_address").value -= 1 << 24
class Names(dict):
    def __missing__(self, name): return globals()[name] if name in globals() else getattr(library, name)
for number, calls in enumerate(sys.argv[2:]):
    exec(compile(calls, str(number), "exec"), {}, Names())
"""

PITCHED = "(out, byref(pitch), 500, 8, 4)"
FRESH = "block.value += 8192"
# By library: the call that allocates 4,096 bytes, the call that frees them, and their view.
PAIRS = {
    CUDA: [
        ("cuMemAlloc_v2(out, size)", "cuMemFree_v2(block)", "device"),
        ("cuMemAllocManaged(out, size, 1)", "cuMemFree_v2(block)", "device"),
        (f"cuMemAllocPitch_v2{PITCHED}", "cuMemFree_v2(block)", "device"),
        ("cuMemAllocAsync(out, size, null)", "cuMemFreeAsync(block, null)", "device"),
        ("cuMemAllocAsync_ptsz(out, size, null)", "cuMemFreeAsync_ptsz(block, null)", "device"),
        ("cuMemAllocFromPoolAsync(out, size, null, null)", "cuMemFreeAsync(block, null)", "device"),
        ("cuMemAllocFromPoolAsync_ptsz(out, size, null, null)", "cuMemFree_v2(block)", "device"),
        ("cuMemHostAlloc(out, size, 0)", "cuMemFreeHost(block)", "pinned"),
        ("cuMemAllocHost_v2(out, size)", "cuMemFreeHost(block)", "pinned"),
        (f"{FRESH}; cuMemHostRegister_v2(block, size, 0)", "cuMemHostUnregister(block)", "pinned"),
        ("cuMemCreate(out, size, properties(1, 0, 1, 0), 0)", "cuMemRelease(block)", "device"),
        ("cuMemCreate(out, size, properties(1, 0, 3, 0), 0)", "cuMemRelease(block)", "pinned"),
    ],
    HIP: [
        ("hipMalloc(out, size)", "hipFree(block)", "device"),
        ("hipExtMallocWithFlags(out, size, 0)", "hipFree(block)", "device"),
        ("hipMallocManaged(out, size, 1)", "hipFree(block)", "device"),
        ("hipMallocPitch(out, byref(pitch), 500, 8)", "hipFree(block)", "device"),
        ("hipMallocAsync(out, size, null)", "hipFreeAsync(block, null)", "device"),
        ("hipMallocFromPoolAsync(out, size, null, null)", "hipFreeAsync(block, null)", "device"),
        ("hipMallocHost(out, size)", "hipFreeHost(block)", "pinned"),
        ("hipHostMalloc(out, size, 0)", "hipHostFree(block)", "pinned"),
        ("hipHostAlloc(out, size, 0)", "hipFree(block)", "pinned"),
        ("hipMemAllocHost(out, size)", "hipHostFree(block)", "pinned"),
        (f"hipMemAllocPitch{PITCHED}", "hipFree(block)", "device"),
        ("hipMalloc3D(volume, Extent(500, 4, 2))", "hipFree(c_uint64(volume[0]))", "device"),
        (f"{FRESH}; hipHostRegister(block, size, 0)", "hipHostUnregister(block)", "pinned"),
        ("hipMemCreate(out, size, properties(1, 0, 1, 0), 0)", "hipMemRelease(block)", "device"),
    ],
    ACL: [
        ("aclrtMalloc(out, size, 0)", "aclrtFree(block)", "device"),
        ("aclrtMallocAlign32(out, size, 0)", "aclrtFreeWithDevSync(block)", "device"),
        ("aclrtMallocCached(out, size, 0)", "aclrtFree(block)", "device"),
        ("aclrtMallocWithCfg(out, size, 0, null)", "aclrtFree(block)", "device"),
        ("aclrtMallocForTaskScheduler(out, size, 0, null)", "aclrtFree(block)", "device"),
        ("aclrtMemPoolMallocAsync(out, size, null, null)", "aclrtMemPoolFreeAsync(block, null)", "device"),
        ("aclrtMallocHost(out, size)", "aclrtFreeHost(block)", "pinned"),
        ("aclrtMallocHostWithCfg(out, size, null)", "aclrtFreeHostWithDevSync(block)", "pinned"),
        ("aclrtMallocPhysical(out, size, properties(0, 0, 0, 0, 1), 0)", "aclrtFreePhysical(block)", "device"),
        (f"{FRESH}; aclrtHostRegister(block, size, 0, byref(first))", "aclrtHostUnregister(block)", "pinned"),
        (f"{FRESH}; aclrtHostRegisterV2(block, size, 2)", "aclrtHostUnregister(block)", "pinned"),
        ("rtMalloc(out, size, 0, 0)", "rtFree(block)", "device"),
        ("rtMallocCached(out, size, 0, 0)", "rtFree(block)", "device"),
        ("halMemAlloc(out, size, 1 << 10)", "halMemFree(block)", "device"),
        ("halMemAlloc(out, size, 2 << 10)", "halMemFree(block)", "pinned"),
    ],
}
# By library: the calls that create memory on device 3, map it, release its handle and unmap it.
VIRTUAL = {
    CUDA: (
        "cuMemCreate(out, size, properties(1, 0, 1, 3), 0)",
        "cuMemMap(address, size, null, block, 0)",
        "cuMemRelease(block)",
        "cuMemUnmap(address, size)",
    ),
    HIP: (
        "hipMemCreate(out, size, properties(1, 0, 1, 3), 0)",
        "hipMemMap(address, size, null, block, 0)",
        "hipMemRelease(block)",
        "hipMemUnmap(address, size)",
    ),
    ACL: (
        "aclrtMallocPhysical(out, size, properties(0, 0, 0, 3, 1), 0)",
        "aclrtMapMem(address, size, null, block, 0)",
        "aclrtFreePhysical(block)",
        "aclrtUnmapMem(address)",
    ),
}


def command_for(library, *calls):
    return [sys.executable, "-S", "-c", PRELUDE, BUILD / "tests/workloads" / library, *calls]


def trace(library, *calls, flags=()):
    return launch(command_for(library, *calls), "--view", "tensor,device,pinned", *flags)


def doubts(report):
    return [warning["message"] for warning in report.process["warnings"] if "may have freed" in warning["message"]]


def held(report, *fields):
    """What is live, with the position among the arguments of `trace` of the call that allocated it."""
    stacks = report.json["stacks"]
    return sorted((int(python_frames(s, "file")[0]), *(s[field] for field in fields)) for s in stacks)


@pytest.mark.parametrize("library", PAIRS)
def test_every_call_allocates_or_frees_once(library):
    report = trace(library, *(f"for _ in 1, 2: {allocate}\n{free}" for allocate, free, _ in PAIRS[library]))
    expected = [(number, view, 4096, 8192) for number, (_, _, view) in enumerate(PAIRS[library])]
    assert held(report, "view", "live_bytes", "allocated_bytes") == expected
    assert report.json["findings"] == []


@pytest.mark.parametrize("library", VIRTUAL)
def test_virtual_memory_lives_until_it_is_both_released_and_unmapped(library):
    create, map_, release, unmap = VIRTUAL[library]
    orders = [(release, unmap), (unmap, release), (unmap,), (release,)]
    report = trace(library, *("\n".join([create, map_, *order]) for order in orders))
    assert held(report, "live_bytes", "device") == [(2, 4096, "3"), (3, 4096, "3")]


@pytest.mark.parametrize(
    ("library", "calls"),
    [
        (HIP, "hipSetDevice(2); hipMalloc(out, size)"),
        (ACL, "aclrtSetDevice(2); aclrtMalloc(out, size, 0)"),
        (ACL, "halMemAlloc(out, size, 1 << 10 | 2)"),
    ],
)
def test_the_device_is_named_where_it_is_known(library, calls):
    assert held(trace(library, calls), "device") == [(0, "2")]


@pytest.mark.parametrize(
    ("library", "code", "name"),
    [(CUDA, 2, "CUDA_ERROR_OUT_OF_MEMORY"), (HIP, 2, "hipErrorOutOfMemory"), (ACL, 207001, "RT_MEMORY_ALLOCATION")],
)
def test_failed_calls_change_nothing_and_are_findings(library, code, name):
    allocate, free, _ = PAIRS[library][0]
    report = trace(library, allocate, f"for _ in 1, 2, 3: fail_next({code}); {allocate}", f"fail_next(1); {free}")
    assert held(report, "live_bytes") == [(0, 4096)]
    first, second = report.json["findings"]
    assert (first["kind"], first["code"], first["count"], first["first"]) == ("runtime_error", code, 3, True)
    assert first["code_name"].endswith(name)
    assert python_frames({"frames": first["stacks"]["at"]}, "file")[0] == "1"
    assert first["moments"]["at"]["tid"] == first["pid"]
    assert (second["code"], second["first"]) == (1, False)
    assert [call["code"] for call in second["recent_calls"]] == [0, code, code, code]
    assert all(allocate.startswith(call["function"]) for call in second["recent_calls"])


def test_failed_launches_and_waits_are_findings():
    calls = ["fail_next(719); cuLaunchKernel(*[null] * 11)", "fail_next(700); cuStreamSynchronize(null)"]
    findings = trace(CUDA, *calls).json["findings"]
    assert [finding["code_name"] for finding in findings] == ["CUDA_ERROR_LAUNCH_FAILED", "CUDA_ERROR_ILLEGAL_ADDRESS"]


def test_a_call_that_the_runtime_tries_again_with_a_context_is_no_failure():
    def twice(code, call):
        return f"fail_next({code}); {call}; cudaSetDevice(0); {call}"

    report = trace(
        CUDA,
        twice(3, "cuMemAllocAsync(out, size, null)"),
        twice(201, "cuMemAllocFromPoolAsync_ptsz(out, size, null, null)"),
        twice(709, "cuMemFreeAsync(block, null)"),
        "for code in 201, 2: fail_next(code); cuMemAllocAsync(out, size, null)",
        "fail_next(201); cuMemAllocAsync_ptsz(out, size, null)",
    )
    assert held(report, "live_bytes") == [(0, 4096)]
    assert [(finding["code"], finding["first"]) for finding in report.json["findings"]] == [(2, True), (201, False)]


def test_a_failure_that_awaits_its_second_try_is_listed_when_the_trace_ends():
    calls = [
        "pause('ready')",
        "fail_next(201); cuMemAllocAsync(out, size, null)",
        "import threading; other = threading.Thread(target=cuMemAlloc_v2, args=(out, size)); "
        "fail_next(2); other.start(); other.join()",
    ]
    with Target(command_for(CUDA, *calls, "pause('done')")) as target, attach(target, "--view", "device") as tracer:
        target.run_to("done")
        findings = tracer.stop().json["findings"]
    assert {finding["code"]: finding["first"] for finding in findings} == {201: True, 2: False}
    assert sum("first failure" in finding["message"] for finding in findings) == 1


def test_without_return_probes_a_jump_through_a_table_gets_a_warning():
    call = "cuMemAllocManaged(out, size, 1)"
    assert "indirect jump" not in warnings(trace(CUDA, call).process)
    assert "cuMemAllocManaged leaves by an indirect jump" in warnings(
        trace(CUDA, call, flags=("--disable", "return-probes")).process
    )


def test_a_block_that_a_reset_freed_does_not_take_the_free_of_the_next_at_its_address():
    report = trace(
        CUDA,
        "cudaSetDevice(0); cuMemAlloc_v2(out, size); cuDevicePrimaryCtxReset_v2(0)",
        "reuse_address(); cuMemHostAlloc(out, size, 0); cuMemFreeHost(block)",
    )
    assert held(report) == []


def test_destroying_a_context_frees_its_own_blocks_but_not_pooled_ones():
    report = trace(
        CUDA,
        "cuCtxCreate_v2(byref(first), 0, 0); cuMemAlloc_v2(out, size)",
        "cuCtxCreate_v2(byref(second), 0, 0); cuMemAlloc_v2(out, size); cuMemHostAlloc(out, size, 0)",
        "cuMemHostRegister_v2(address, size, 0)",
        "cuMemAllocAsync(out, size, null)",
        "cuMemCreate(out, size, properties(1, 0, 1, 0), 0)",
        "cuCtxPushCurrent_v2(first); cuMemAlloc_v2(out, size); cuCtxPopCurrent_v2(null)",
        "cuMemAllocManaged(out, size, 1)",
        "fail_next(1); cuCtxDestroy_v2(first); cuCtxDestroy_v2(second)",
        "cuMemAlloc_v2(out, size); cuDevicePrimaryCtxReset_v2(0)",
    )
    assert held(report, "live_bytes") == [(number, 4096) for number in (0, 3, 4, 5, 8)]
    assert doubts(report) == []


@pytest.mark.parametrize(
    ("library", "choose", "allocate", "reset"),
    [
        (CUDA, "cudaSetDevice", "cuMemAlloc_v2(out, size)", "cuDevicePrimaryCtxReset_v2(1)"),
        (HIP, "hipSetDevice", "hipMalloc(out, size)", "hipSetDevice(1); hipDeviceReset()"),
    ],
)
def test_a_reset_frees_the_blocks_of_one_device(library, choose, allocate, reset):
    report = trace(library, f"{choose}(1); {allocate}", f"{choose}(2); {allocate}", reset, f"{choose}(1); {allocate}")
    assert held(report, "live_bytes", "device") == [(1, 4096, "2"), (3, 4096, "1")]
    assert doubts(report) == []


def test_blocks_that_a_reset_may_have_freed_are_kept_with_a_warning():
    calls = ["cudaSetDevice(0); pause('ready')", "cuMemAlloc_v2(out, size)", "cuDevicePrimaryCtxReset_v2(0)"]
    with Target(command_for(CUDA, *calls, "pause('done')")) as target, attach(target, "--view", "device") as tracer:
        target.run_to("done")
        report = tracer.stop()
    assert held(report, "live_bytes") == [(1, 4096)]
    assert doubts(report) == ["cuDevicePrimaryCtxReset_v2 may have freed 4.00 KiB that still counts as live"]


@pytest.mark.parametrize(("free", "left"), [("", 1), ("aclrtFree(block)", 0)])
def test_what_an_ascend_reset_frees_is_not_known(free, left):
    report = trace(ACL, "aclrtSetDevice(0); aclrtMalloc(out, size, 0); aclrtResetDevice(0)", free)
    assert len(held(report)) == len(doubts(report)) == left


def test_registering_pinned_memory_changes_nothing():
    calls = ["aclrtMallocHost(out, size)", "aclrtHostRegisterV2(block, size, 2)"]
    report = trace(ACL, *calls, *calls, "aclrtHostUnregister(block)")
    assert held(report, "live_bytes") == [(0, 4096), (2, 4096)]


def test_registered_heap_memory_is_no_misuse():
    calls = "CDLL(None).posix_memalign(out, size, size); cuMemHostRegister_v2(block, size, 0)"
    ending = "cuMemHostUnregister(block); CDLL(None).free(block)"
    report = launch(command_for(CUDA, calls, ending, "cuMemAlloc_v2(out, size); cuMemFreeHost(block)"), "--check")
    [finding] = report.json["findings"]
    assert (finding["kind"], finding["message"].split()[0]) == ("mismatched_free", "cuMemFreeHost")


def test_torch_npu_reports_device_blocks_and_frees_them_twice():
    allocated, freed, reusable = range(3)

    def block(kind, address, size):
        symbol = "_ZN9torch_npu8profiler29reportMemoryDataToNpuProfilerERKNS0_11MemoryUsageE"
        return f"{symbol}((c_int64 * 7)({kind << 24 | 3 << 8 | 20}, {address}, {size}))"

    report = trace(
        NPU,
        block(allocated, 4096, 512),
        f"{block(allocated, 8192, 1024)}; {block(allocated, 16384, 1024)}",
        f"{block(freed, 8192, -1024)}; {block(reusable, 8192, -1024)}",
        block(allocated, 8192, 2048),
    )
    expected = [(number, "tensor", size, "privateuseone:3") for number, size in [(0, 512), (1, 1024), (3, 2048)]]
    assert held(report, "view", "live_bytes", "device") == expected


def test_a_torch_npu_without_the_symbol_for_its_reports_is_warned_of(tmp_path):
    without_symbol = shutil.copy(BUILD / "tests/workloads/libextension.so", tmp_path / NPU)
    assert "NPU tensors are not in the tensor view" in warnings(trace(without_symbol).process)
    assert "NPU tensors" not in warnings(trace(NPU).process)


def test_pytorch_reports_device_blocks():
    def block(address, size, index):
        symbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
        return f"{symbol}(c_void_p({address}), c_int64({size}), null, null, {index << 8 | 1})"

    report = trace(C10, block(4096, 512, 0), block(8192, 1024, 1), block(16384, 512, 1), block(16384, -512, 1))
    assert held(report, "view", "live_bytes", "device") == [(0, "tensor", 512, "cuda:0"), (1, "tensor", 1024, "cuda:1")]


def test_any_symbol_can_mark_steps():
    calls = "for _ in (0,) * 50: hipMalloc(out, size); hipStreamSynchronize(null)"
    report = trace(HIP, calls, flags=("--step", "hipStreamSync*"))
    assert report.process["steps"] == 50
    assert held(report, "bytes_per_step") == [(0, pytest.approx(4096, rel=0.1))]
