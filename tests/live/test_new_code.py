"""With no hook on system calls, libraries that come and go are still probed and named."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from live.children import eventually
from live.harness import BUILD, MIB, PLUGIN, Target, attach, workload
from live.serving import bytes_at, serve

# Runs each line of its input.
PYTHON = [sys.executable, "-uc", "import ctypes, _ctypes\nwhile True: exec(input('ready\\n'))"]
# So that pages are sampled at their finest, and the heap without a break.
AMPLE_BUDGET = ("--max-overhead", "1000%")


def run_line(target, line):
    target.send(line)
    target.stdout.expect("^ready$")


def system_call_hooks(tracer):
    descriptors = "".join(path.read_text() for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir() if is_link(path))
    tracepoints = set(re.findall(r"^tp_name:\s*(\S+)", descriptors, re.MULTILINE))
    assert "sched_process_fork" in tracepoints
    return {name for name in tracepoints if name.startswith("sys_")}


def is_link(fdinfo):
    try:
        return "link_type:\traw_tracepoint" in fdinfo.read_text()
    except FileNotFoundError:
        return False


def test_only_the_mapped_view_hooks_system_calls_to_attach():
    with Target(workload("resident", "plain", 1)) as target:
        with serve("-p", target.pid) as server:
            assert system_call_hooks(server.child) == set()
        with attach(target, "--view", "heap,resident") as tracer:
            assert system_call_hooks(tracer) == set()
        with attach(target, "--view", "heap,mapped") as tracer:
            assert system_call_hooks(tracer) == {"sys_enter", "sys_exit"}


@pytest.mark.host
def test_serve_finds_a_later_runtime_and_new_arenas():
    with Target(PYTHON) as target, serve("-p", target.pid, *AMPLE_BUDGET) as server:
        run_line(target, f"cuda = ctypes.CDLL('{BUILD}/tests/workloads/libcuda.so.1')")

        def allocate():
            run_line(target, "cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4096))")
            return bytes_at(server.snapshot()["stacks"], "<module>", "device")

        assert eventually(allocate, bool) % 4096 == 0

        def resident(function):
            return bytes_at(server.snapshot()["stacks"], function, "resident")

        run_line(target, "kept = [bytes(400) for _ in range(100_000)]")
        eventually(lambda: resident("[pymalloc arenas]"), lambda held: held > 30 * MIB)
        # This takes the addresses that the arenas had.
        run_line(target, "del kept; fill = lambda: [b'x' * (3 << 20) for _ in range(12)]; kept = fill()")
        eventually(lambda: resident("<lambda>"), lambda held: held > 24 * MIB)
        eventually(lambda: resident("[pymalloc arenas]"), lambda held: held < 8 * MIB)


@pytest.mark.host
def test_a_library_that_takes_the_place_of_another_is_not_taken_for_it(tmp_path):
    first, second = (shutil.copy(PLUGIN["PLUGIN"], tmp_path / name) for name in ("first.so", "second.so"))
    where = "print('at', ctypes.cast(library.plugin_leak, ctypes.c_void_p).value)"

    def leaks():
        stacks = [stack for stack in server.snapshot()["stacks"] if stack["live_bytes"] % 7000 == 0]
        return [(stack["frames"][0], stack["live_bytes"]) for stack in stacks if stack["view"] == "heap"]

    def leaked_in(module):
        return sum(size for frame, size in leaks() if (frame["module"], frame["function"]) == (module, "plugin_leak"))

    with Target(PYTHON) as target, serve("-p", target.pid, *AMPLE_BUDGET) as server:
        target.send(f"library = ctypes.CDLL('{first}'); {where}")
        address = target.stdout.expect(r"^at (\d+)")[1]
        target.stdout.expect("^ready$")
        # Once the library is known, this puts its frames in the kernel's cache.
        for total in (7000, 14000):
            run_line(target, "library.plugin_leak()")
            eventually(lambda: leaked_in("first.so"), total.__eq__)
        target.send(
            f"_ctypes.dlclose(library._handle); library = ctypes.CDLL('{second}'); library.plugin_leak(); {where}"
        )
        assert target.stdout.expect(r"^at (\d+)")[1] == address
        eventually(lambda: leaked_in("second.so"), lambda size: size == 7000)
        assert leaked_in("first.so") == 14000
