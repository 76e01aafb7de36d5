"""Pages stay with their stack when the kernel collapses, migrates or swaps them, and leave when they are freed."""

import contextlib
import itertools
import json
import mmap
import os
import re
import subprocess
from pathlib import Path

import pytest

from live.census import inspect, planted, said
from live.children import eventually
from live.harness import MIB, Target, workload
from live.report import names, warnings
from live.serving import bytes_at, serve

SIZE = 128
FILLER = "[untouched parts of huge pages]"
HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage")


def figure(path, name):
    return int(re.search(rf"^{name}:?\s+(\d+)", Path(path).read_text(), re.MULTILINE)[1])


@contextlib.contextmanager
def watched(scenario, view="resident", flags=()):
    """Yields the target, and a function for a snapshot that is later than the call."""
    with (
        Target(workload("moved", scenario, SIZE)) as target,
        serve("-p", target.pid, "--view", view, *flags, command=("trace",)) as server,
    ):

        def look():
            for _ in range(2):
                seen = server.snapshot()["elapsed_seconds"]
                snapshot = eventually(server.snapshot, lambda later, seen=seen: later["elapsed_seconds"] > seen)
            assert not any(snapshot["lost"].values()), json.dumps(snapshot["warnings"])
            return snapshot

        yield target, look


@contextlib.contextmanager
def compacted_after(target):
    """Compaction moves pages only into holes at higher addresses, so this makes some on both sides of the target's."""

    def filled():
        area = mmap.mmap(-1, 2 * SIZE * MIB, mmap.MAP_PRIVATE)
        area.madvise(mmap.MADV_NOHUGEPAGE)
        area[:: mmap.PAGESIZE] = bytes(len(area) // mmap.PAGESIZE)
        return area

    cpus = os.sched_getaffinity(0)
    for pid in (0, target.pid):
        os.sched_setaffinity(pid, {0})  # for pages of one node
    try:
        with filled() as earlier:
            yield
            with filled() as later:
                for area, start in itertools.product((earlier, later), range(0, len(later), MIB)):
                    area.madvise(mmap.MADV_DONTNEED, start, MIB * 15 // 16)
                Path("/proc/sys/vm/compact_memory").write_text("1")
    finally:
        os.sched_setaffinity(0, cpus)


def assert_pages_stayed(snapshot, view="resident"):
    stacks = snapshot["stacks"]
    assert bytes_at(stacks, "first_toucher", view) == pytest.approx(SIZE * MIB / 4, rel=0.2)
    assert bytes_at(stacks, "second_toucher", view) == pytest.approx(SIZE * MIB * 3 / 4, rel=0.1)
    assert sum(stack["live_bytes"] for stack in stacks if re.search("mover_", str(names(stack)))) < MIB


def assert_pages_leave(target, look, view="resident"):
    target.run_to("done")
    eventually(look, lambda snapshot: sum(s["live_bytes"] for s in snapshot["stacks"] if s["view"] == view) < MIB)


@pytest.mark.host
def test_a_collapse_into_huge_pages():
    with watched("collapsed") as (target, look):
        target.run_to("moved")
        assert figure(f"/proc/{target.pid}/smaps_rollup", "AnonHugePages") == SIZE * 1024
        assert_pages_stayed(look())
        assert_pages_leave(target, look)


@pytest.mark.host
def test_what_a_collapse_adds_is_no_stacks():
    with watched("sparse") as (target, look):
        target.run_to("moved")
        stacks = look()["stacks"]
        assert bytes_at(stacks, "first_toucher", "resident") == pytest.approx(SIZE * MIB / 4, rel=0.2)
        assert bytes_at(stacks, FILLER, "resident") == pytest.approx(SIZE * MIB * 3 / 4, rel=0.1)
        assert_pages_leave(target, look)


@pytest.mark.host
@pytest.mark.parametrize("scenario", ["unmapped_in_part", "collapsed"])
def test_huge_pages_that_are_unmapped_in_part_are_explained(scenario):
    with watched(scenario) as (target, look):
        target.run_to("done" if scenario == "unmapped_in_part" else "moved")
        (process,) = look()["processes"]
    assert ("unmapped in part" in warnings(process)) == (scenario == "unmapped_in_part")


@pytest.mark.guest
def test_khugepaged():
    for name, value in {"enabled": "always", "khugepaged/scan_sleep_millisecs": "10"}.items():
        (HUGE_PAGES / name).write_text(value)
    try:
        with watched("waiting") as (target, look):
            target.run_to("moved")
            rollup = f"/proc/{target.pid}/smaps_rollup"
            eventually(lambda: figure(rollup, "AnonHugePages"), lambda kib: kib >= SIZE * 1024)
            assert_pages_stayed(look())
            assert_pages_leave(target, look)
    finally:
        (HUGE_PAGES / "khugepaged/scan_sleep_millisecs").write_text("10000")


@pytest.mark.guest
@pytest.mark.core
def test_migration_between_nodes_and_compaction():
    with watched("migrated") as (target, look):
        before = figure("/proc/vmstat", "pgmigrate_success")
        target.run_to("moved")
        assert figure("/proc/vmstat", "pgmigrate_success") - before >= SIZE * MIB / 65536
        assert_pages_stayed(look())
        Path("/proc/sys/vm/compact_memory").write_text("1")
        assert_pages_stayed(look())
        assert_pages_leave(target, look)


@pytest.mark.guest
@pytest.mark.parametrize(("scenario", "view"), [("migrated", "resident"), ("migrated_shared", "shared")])
def test_compaction_that_a_program_asks_for_is_followed_without_function_hooks(scenario, view):
    with watched(scenario, view, ("--disable", "function-hooks")) as (target, look):
        with compacted_after(target):
            target.run_to("touched")
            look()
            before = figure("/proc/vmstat", "pgmigrate_success")
        assert figure("/proc/vmstat", "pgmigrate_success") - before >= SIZE * MIB / 65536
        assert_pages_stayed(look(), view)
        assert_pages_leave(target, look, view)


@pytest.mark.guest
def test_pages_in_mid_migration_are_not_taken_for_swapped_by_a_census():
    with planted(workload("heaps")) as target, Target(workload("moved", "migrating", target.pid)) as mover:
        mover.run_to("moving")
        before = figure("/proc/vmstat", "pgmigrate_success")
        for _ in range(3):
            found = inspect("-p", target.pid, "--pause")
            assert not warnings(found.report.process)
            assert found.total(reach="unreachable")[1] == pytest.approx(said(target, "lost_blocks"), rel=0.01)
        assert figure("/proc/vmstat", "pgmigrate_success") - before > 1000


@pytest.mark.guest
def test_shared_pages_that_are_migrated():
    with watched("migrated_shared", "shared") as (target, look):
        target.run_to("touched")
        look()
        target.run_to("moved")
        assert_pages_stayed(look(), "shared")
        assert_pages_leave(target, look, "shared")


@pytest.mark.guest
def test_swap():
    for command in ("mkswap", "swapon"):
        subprocess.run(["busybox", command, "/dev/ram0"], check=True)
    try:
        with watched("swapped") as (target, look):
            target.run_to("out")
            assert figure(f"/proc/{target.pid}/status", "VmSwap") > SIZE * 1024 * 0.9
            assert_pages_stayed(look())
            target.run_to("moved")
            snapshot = look()
            assert_pages_stayed(snapshot)
            assert not snapshot["findings"]
            assert_pages_leave(target, look)
    finally:
        subprocess.run(["busybox", "swapoff", "/dev/ram0"], check=True)
