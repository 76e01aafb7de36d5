"""Under --max-overhead, heap probes stay on where they fit, and elsewhere come and go."""

import sys

import pytest

from live.children import eventually
from live.harness import BUILD, MIB, Target, launch, libc_is_patched, workload
from live.report import warnings
from live.serving import bytes_at, serve
from live.verdicts import shape


@pytest.mark.parametrize("command", ["trace", "serve"])
def test_a_quiet_process_keeps_its_probes_and_a_busy_one_gets_windows(command):
    with (
        Target(workload("resident", "drip", 4)) as quiet,
        Target(workload("resident", "churn")) as busy,
        # Under emulation a probe can take a millisecond, so 20 calls a second would use up 2%.
        serve("-p", f"{quiet.pid},{busy.pid}", "--max-overhead", "10%", command=[command]) as server,
    ):
        quiet.send()
        busy.send()
        server.wait_for("livebytes_live_bytes", 4096, view="heap", pid=quiet.pid)
        # Under emulation, a window can be too short for the 1,024 calls between two leaks.
        snapshot = eventually(
            server.snapshot, lambda now: any(bytes_at(one["stacks"], "leak_block", "heap") for one in now["windows"])
        )
        eventually(lambda: libc_is_patched(busy.pid), lambda patched: not patched)
        assert libc_is_patched(quiet.pid)
    modes = {process["pid"]: process["mode"] for process in snapshot["processes"]}
    assert modes == {quiet.pid: "continuous", busy.pid: "windows"}
    (window,) = snapshot["windows"]
    assert window["pid"] == busy.pid
    assert 0 <= window["start_seconds"] < window["end_seconds"] <= snapshot["elapsed_seconds"]
    assert bytes_at(snapshot["stacks"], "churn", "heap") == 0
    assert bytes_at(snapshot["stacks"], "drip", "heap") >= 4096


@pytest.mark.host
def test_few_children_of_a_forking_server_meet_a_probe():
    children, pairs = 1500, 20_000
    with Target(workload("load", "forks", pairs)) as target:
        target.run_to("copied")
        with serve("-p", target.pid) as server:
            assert libc_is_patched(target.pid)
            target.send(f"\n{children}")
            # The children look for themselves, as hits on the breakpoints that they inherit are in no count.
            probed = float(target.stdout.expect(r"^probed (\S+)")[1])
            snapshot = eventually(server.snapshot, lambda snapshot: "too soon" in warnings(snapshot["processes"][0]))
    assert 1 <= probed <= children / 50
    assert sum(process["probed_calls"] for process in snapshot["processes"]) <= 2 * pairs * probed
    assert snapshot["processes"][0]["mode"] == "windows"
    assert len(snapshot["processes"]) <= children / 10


@pytest.mark.host
def test_a_quiet_child_of_a_quiet_parent_is_traced_without_a_break():
    command = ["sh", "-c", 'echo ready; read _; "$@"; :', "sh", *workload("resident", "drip", 4)]
    with Target(command) as shell, serve("-p", shell.pid) as server:
        shell.run_to("ready")
        shell.send()
        server.wait_for("livebytes_live_bytes", 10 * 4096, view="heap", comm="resident")
        assert [process["mode"] for process in server.snapshot()["processes"]] == ["continuous"] * 2


CHILD_OF_A_BUSY_PARENT = """
import ctypes, os, sys
cuda = ctypes.CDLL(sys.argv[1])
input("ready\\n")
for _ in range(200_000): bytes(1000)
input("spent\\n")
if os.fork(): os.wait()
while True:
    input("forked\\n")
    cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4096))
"""


@pytest.mark.host
def test_a_child_with_no_credit_gets_device_probes_and_earns_the_others():
    command = [sys.executable, "-uc", CHILD_OF_A_BUSY_PARENT, BUILD / "tests/workloads/libcuda.so.1"]
    with Target(command) as target, serve("-p", target.pid) as server:
        target.run_to("spent")
        eventually(lambda: libc_is_patched(target.pid), lambda patched: not patched)
        target.run_to("forked")

        def allocate():
            target.run_to("forked")
            return [stack["pid"] for stack in server.snapshot()["stacks"] if stack["view"] == "device"]

        child = eventually(allocate, bool)[0]
        assert child != target.pid and not libc_is_patched(child)
        eventually(lambda: libc_is_patched(child), bool)


@pytest.mark.host
def test_a_command_that_a_launched_shell_starts_is_seen_from_its_start():
    command = ["sh", "-c", '/bin/true; "$@"; :', "sh", *workload("resident", "untouched", 3)]
    assert launch(command, "--max-overhead", "2%").live("untouched") == (3 * MIB, 1)


@pytest.mark.host
def test_a_budget_thins_mappings_and_their_line_is_still_named():
    """With credit, all of its 100 mappings a second would be recorded."""
    flags = ("--view", "shared,mappings", "--max-overhead", "0.2%", "--interval", "400ms")
    with Target(shape("shared_mappings").command) as target, serve("-p", target.pid, *flags) as server:
        target.send()

        def is_thinned_and_named(snapshot):
            is_thinned = any(row["view"] == "mappings" and row["estimated"] for row in snapshot["stacks"])
            return is_thinned and any(found["part"] == "shared" and found["stacks"] for found in snapshot["findings"])

        snapshot = eventually(server.snapshot, is_thinned_and_named)
    assert not any(map(shape("shared_mappings").is_wrong, (found for found in snapshot["findings"] if found["pid"])))
