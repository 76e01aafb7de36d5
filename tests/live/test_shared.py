"""The shared, cache and mappings views, beside the cgroup's own figures; and inspect's list of shared memory."""

import contextlib
import os
import subprocess
import sys

import pytest

from live.cgroups import memory_cgroup
from live.harness import LIVEBYTES, MIB, Target, attach, launch, workload
from live.marks import with_core
from live.report import Report

# With one page in 16 sampled, 10% of this is over four standard deviations, also where memory is fragmented.
SIZE = 128


@contextlib.contextmanager
def confined(scenario, number, folder):
    with (
        memory_cgroup(1024 * MIB) as cgroup,
        Target([*cgroup.enter, *workload("charged", scenario, number)], {"FOLDER": str(folder)}) as target,
    ):
        yield cgroup, target


def trace(scenario, number, folder, view, *flags):
    """The report, and the change in the cgroup's figure."""
    with confined(scenario, number, folder) as (cgroup, target), attach(target, "--view", view, *flags) as tracer:
        before = cgroup.charged(view.split(",")[0])
        target.run_to("done")
        report = tracer.stop()
        assert not report.lost() and not report.json["warnings"]
        return report, cgroup.charged(view.split(",")[0]) - before


def files(report, function, view="shared"):
    return {stack["labels"]["file"] for stack in report.stacks(function, view=view)}


@pytest.mark.parametrize(
    "scenario", with_core(["one_file", "many_files", "memfds", "segment", "anonymous"], "one_file")
)
def test_shared_pages_go_to_their_stack_and_file(scenario, shm):
    report, change = trace(scenario, SIZE, shm, "shared")
    assert change == pytest.approx(SIZE * MIB, rel=0.05)
    assert report.live(scenario, view="shared")[0] == pytest.approx(change, rel=0.1)
    label = {
        "one_file": f"{shm}/spool0",
        "many_files": f"{shm}/part*",
        "memfds": "memfd:frame",
        "segment": "System V segment ",
        "anonymous": "shared anonymous memory",
    }[scenario]
    (file,) = files(report, scenario)
    assert file.rstrip("0123456789") == label.rstrip("0")
    assert all(stack["complete"] for stack in report.stacks(scenario, view="shared"))


def test_shared_pages_are_in_no_other_view_of_pages(shm):
    report, _ = trace("memfds", SIZE, shm, "shared,resident,cache")
    assert report.live(view="resident")[0] + report.live(view="cache")[0] < 2 * MIB


@pytest.mark.parametrize("scenario", ["closed_memfds", "spliced_memfd"])
def test_pages_leave_the_view_with_their_file(scenario, shm):
    assert trace(scenario, SIZE, shm, "shared")[0].live(view="shared") == (0, 0)


@pytest.mark.parametrize("scenario", ["one_file", "read_file"])
def test_the_page_cache_goes_to_the_stack_that_wrote_or_read(scenario, disk):
    if scenario == "read_file":
        with open(disk / "spool0", "wb") as file:
            file.write(bytes(SIZE * MIB))
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    report, change = trace(scenario, SIZE, disk, "cache,shared")
    assert change == pytest.approx(SIZE * MIB, rel=0.1)
    assert report.live(scenario, view="cache")[0] == pytest.approx(change, rel=0.1)
    assert f"{disk}/spool0" in files(report, scenario, "cache")
    assert not report.stacks(view="shared")


def test_pages_that_outlive_their_process_are_its_cgroups(shm):
    flags = ("--view", "shared", "--interval", "200ms")
    with (
        confined("orphan", SIZE, shm) as (cgroup, target),
        attach(target, *flags) as tracer,
        attach(target, *flags) as later,
    ):
        target.run_to("forked")
        tracer.wait_for_a_later_snapshot()
        target.run_to("orphaned")
        report = tracer.stop()
        later.wait_for_a_later_snapshot()
        target.run_to("done")
        unlinked = later.stop()
    left = report.stack("one_file", view="shared")
    assert left["pid"] is None and left["cgroup"].endswith(cgroup.folder.name)
    assert (left["live_bytes"], left["labels"]) == (pytest.approx(SIZE * MIB, rel=0.1), {"file": f"{shm}/spool0"})
    # What went with the child is shown as it was at its end.
    gone = report.stacks("memfds", view="shared")[0]
    assert gone["pid"] not in (None, target.pid) and gone["live_bytes"] == pytest.approx(SIZE * MIB, rel=0.1)
    assert not unlinked.stacks("one_file", view="shared")


@pytest.mark.host
def test_shared_pages_have_python_frames():
    script = "import mmap\ndef fill(): m = mmap.mmap(-1, 128 << 20); m.write(bytes(128 << 20)); return m\nkept = fill()"
    report = launch([sys.executable, "-c", script])
    assert report.live("fill", view="shared")[0] == pytest.approx(128 * MIB, rel=0.1)


@pytest.mark.parametrize(("count", "error"), [(50, 0), (5000, 0.25)])
def test_mappings_are_counted_where_they_are_kept(count, error, disk):
    with confined("mappings", count, disk) as (_, target), attach(target, "--view", "mappings") as tracer:
        target.run_to("done")
        report = tracer.stop()
        with open(f"/proc/{target.pid}/maps") as maps:
            assert report.process["mappings"] == len(maps.readlines())
    kept = report.stack("kept_mappings", view="mappings")
    assert (kept["live_count"], kept["estimated"]) == (pytest.approx(count, rel=error), error != 0)
    assert kept["labels"] == {"file": f"{disk}/mapped0"}
    assert not report.stacks("brief_mappings", view="mappings")


@pytest.mark.host
@pytest.mark.parametrize("isolation", [[], ["unshare", "--ipc"]], ids=["same", "own"])
def test_inspect_lists_shared_memory_and_who_has_it_open(isolation, shm, tmp_path):
    command = [*isolation, *workload("charged", "every_kind", 4)]
    with memory_cgroup(1024 * MIB) as cgroup, Target([*cgroup.enter, *command], {"FOLDER": str(shm)}) as target:
        target.run_to("done")
        inspect = [LIVEBYTES, "inspect", "-p", str(target.pid), "-o", tmp_path / "out.json"]
        text = subprocess.run(inspect, check=True, capture_output=True, text=True).stdout
    listed = {
        stack["labels"]["file"].replace(str(shm), "").rstrip("0123456789 "): (
            stack["live_bytes"] / MIB,
            stack["labels"].get("open_by"),
        )
        for stack in Report(tmp_path / "out.json").stacks(view="shared")
    }
    user = f"charged ({target.pid})"
    expected = {"/spool": 4, "memfd:frame": 8, "System V segment": 12, "shared anonymous memory": 16}
    assert {name: found for name, found in listed.items() if found[1]} == {
        name: (mib, user) for name, mib in expected.items()
    }
    assert f"memfd:frame (8 files)  open in {user}" in text and "calls/s" not in text


@pytest.mark.host
def test_inspect_lists_files_that_nothing_has_open_if_the_cgroup_is_charged(shm, tmp_path):
    def listed(pid):
        subprocess.run([LIVEBYTES, "inspect", "-p", str(pid), "-o", tmp_path / "out.json"], check=True)
        stacks = Report(tmp_path / "out.json").stacks(view="shared")
        return {stack["labels"]["file"]: stack["live_bytes"] for stack in stacks if str(shm) in stack["labels"]["file"]}

    with confined("many_files", 3, shm) as (_, writer), confined("memfds", 3, shm) as (_, neighbour):
        for target in (writer, neighbour):
            target.run_to("done")
        assert listed(writer.pid) == {f"{shm}/part{number}": MIB for number in range(3)}
        assert listed(neighbour.pid) == {}
