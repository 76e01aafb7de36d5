"""Memory that grows through an allocator without probes gets a warning, and its healthy look-alikes get none."""

import contextlib
import json
import subprocess

import pytest

from live.children import eventually
from live.harness import LIVEBYTES, MIB, Target, attach, workload
from live.pythons import DEBIAN
from live.report import warnings
from live.serving import serve

ROUNDS = 8
UNPROBED = {"inlined": str(workload("unprobed")[0]), "packed": "code that lies in no file"}
HEALTHY = ["buffer", "threads", "fragments", "zeroed", "old buffer", "old zeroed", "arenas"]
ARENAS = """
import sys
kept = None
print("ready", flush=True)
for _ in sys.stdin:
    for number in range(50_000):
        kept = (kept, number)
    bytes(1 << 20), bytes(1 << 20)
    print("round", flush=True)
"""


@pytest.fixture
def targets():
    """One process for each case. Those called old have taken their memory already, but not touched it."""
    with contextlib.ExitStack() as stack:
        started = {}
        for case in [*UNPROBED, *HEALTHY]:
            command = [DEBIAN, "-S", "-c", ARENAS] if case == "arenas" else workload("unprobed", case.split()[-1])
            started[case] = stack.enter_context(Target(command))
            if case.startswith("old"):
                started[case].run_to("round")
        yield started


def run_rounds(targets, wait_for_snapshot):
    for _ in range(ROUNDS):
        for target in targets.values():
            target.run_to("round")
        wait_for_snapshot()


def assert_only_the_unprobed_are_named(targets, snapshot):
    processes = {process["pid"]: process for process in snapshot["processes"]}
    for case, target in targets.items():
        process = processes[target.pid]
        assert process["rss_bytes"] > 24 * MIB and process["mode"] == "continuous", case
        if case in UNPROBED:
            assert "memory grows" in warnings(process) and UNPROBED[case] in warnings(process), case
            assert process["warnings"][0]["remedy"]
        else:
            assert warnings(process) == "", case
        # Their heaps were not seen from the start, so only a census can show that any memory is free.
        free = sum((process["allocator"] or {}).get(name, 0) for name in ("free_bytes", "pool_free_bytes"))
        assert process["rss_account"]["held_by_allocator"] == free, case
    # Only one of them has really freed memory that it does not use again.
    retaining = {finding["pid"] for finding in snapshot["findings"] if finding["kind"] == "retention"}
    assert retaining <= {targets["fragments"].pid}


@pytest.mark.host
def test_trace_names_the_module_and_its_recording_does_too(targets, tmp_path):
    recording, replayed = tmp_path / "run.db", tmp_path / "replayed.json"
    with attach(list(targets.values()), "--interval", "100ms", "-o", recording) as tracer:
        run_rounds(targets, tracer.wait_for_a_later_snapshot)
        assert_only_the_unprobed_are_named(targets, tracer.stop().json)
    command = [LIVEBYTES, "report", recording, "--view", "heap,mapped,resident", "-o", replayed]
    subprocess.run(command, check=True, capture_output=True)
    assert_only_the_unprobed_are_named(targets, json.loads(replayed.read_text()))


@pytest.mark.host
def test_serve_names_the_module_without_seeing_a_mapping(targets):
    with serve("-p", ",".join(str(target.pid) for target in targets.values()), "--max-overhead", "100%") as server:

        def wait_for_snapshot():
            for _ in range(2):
                last = server.read("/snapshot.json")
                eventually(lambda: server.read("/snapshot.json"), last.__ne__)

        run_rounds(targets, wait_for_snapshot)
        assert_only_the_unprobed_are_named(targets, server.snapshot())
