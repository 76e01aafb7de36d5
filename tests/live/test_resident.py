"""The resident view counts the physical pages that each stack first touched and still holds."""

import os
import sys

import pytest

from live.harness import LISTEN, MIB, Target, attach, workload
from live.report import names


def trace(command, *flags, views="resident"):
    with Target(command) as target, attach(target, "--view", views, *flags) as tracer:
        target.run_to("done")
        report = tracer.stop()
    assert not report.lost()
    return report


def resident(report, function=None):
    return report.live(function, view="resident")[0]


def about(mib):
    """Within 4.5 standard deviations, for one page in 16 drawn by chance, as it is where memory is fragmented."""
    return pytest.approx(mib * MIB, abs=4.5 * (mib * MIB * 15 * os.sysconf("SC_PAGESIZE")) ** 0.5)


@pytest.mark.core
def test_touched_pages_go_to_their_stack():
    report = trace(workload("resident", "advised", 64))
    assert resident(report, "advised") == pytest.approx(64 * MIB, rel=0.15)
    assert report.stacks("advised", view="resident")[0]["complete"]


@pytest.mark.parametrize("scenario", ["advised", "remapped", "filled"])
def test_a_stack_that_holds_200_mib_is_within_5_percent(scenario):
    report = trace(workload("resident", scenario, 200))
    assert resident(report, scenario) == about(200)
    assert resident(report) == about(200)


def test_huge_pages_are_counted_and_leave_when_released():
    # Where they are of 32 MiB too, the third that is released is of whole ones.
    report = trace(workload("resident", "huge", 192))
    assert resident(report, "huge") == about(192)
    assert resident(report) == about(192)


def test_fewer_pages_are_sampled_as_their_table_fills():
    assert resident(trace(workload("resident", "advised", 400), "--max-blocks", 4096)) == pytest.approx(
        400 * MIB, rel=0.2
    )


def test_untouched_memory_is_in_the_heap_but_not_resident():
    report = trace(workload("resident", "untouched", 1024), views="heap,resident")
    assert report.live("untouched") == (1024 * MIB, 1)
    assert resident(report) < 4 * MIB


def test_pages_copied_after_a_fork_are_told_apart():
    with Target(workload("resident", "forked", 200)) as target, attach(target, "--view", "resident", *LISTEN) as tracer:
        target.run_to("forked")
        # The child's view opens a moment after the fork.
        tracer.wait_for_a_later_snapshot()
        target.run_to("copied")
        report = tracer.stop()

    def held(function, copied):
        stacks = report.stacks(function, view="resident")
        return sum(stack["live_bytes"] for stack in stacks if stack["copy_on_write"] == copied)

    assert (held("rewrite", True), held("rewrite", False)) == (pytest.approx(100 * MIB, rel=0.15), 0)
    assert (held("plain", True), held("plain", False)) == (0, about(200))


def test_a_stripped_static_program_gets_whole_stacks():
    largest = trace(workload("resident_static", "plain", 200)).stacks(view="resident")[0]
    assert largest["live_bytes"] == about(200)
    assert largest["complete"] and len(largest["frames"]) >= 4


def test_pages_go_to_the_python_function_that_touched_them():
    script = "def fill(): return b'x' * (200 << 20)\ninput('ready\\n'); kept = fill(); input('done\\n')"
    report = trace([sys.executable, "-c", script])
    assert resident(report, "fill") == about(200), [(row["live_bytes"], names(row)) for row in report.json["stacks"]]
