"""Accelerator runtimes, played by stand-in libraries with the real names and signatures."""

import sys

import pytest

from live.harness import BUILD, launch
from live.pythons import python_frames

pytestmark = pytest.mark.host
CUDA, HIP, ACL, C10 = "libcuda.so.1", "libamdhip64.so", "libascendcl.so", "libc10.so"

# The names that the calls below use. `block` is the address or handle that the last call wrote to `out`.
PRELUDE = """
import sys
from ctypes import *
library = CDLL(sys.argv[1])
block, pitch, address = c_uint64(), c_uint64(), c_uint64(1 << 40)
out, size, null = byref(block), c_size_t(4096), c_void_p()
def properties(*words): return (c_int * 8)(*words)
def fail_next(code): c_int.in_dll(library, "next_status").value = code
class Names(dict):
    def __missing__(self, name): return globals()[name] if name in globals() else getattr(library, name)
for number, calls in enumerate(sys.argv[2:]):
    exec(compile(calls, str(number), "exec"), {}, Names())
"""

PITCHED = "(out, byref(pitch), 500, 8, 4)"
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


def trace(library, *calls, flags=()):
    command = [sys.executable, "-S", "-c", PRELUDE, BUILD / "tests/workloads" / library, *calls]
    return launch(command, "--view", "tensor,device,pinned", *flags)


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
