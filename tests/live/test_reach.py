"""The census within a trace: as it attaches, for the blocks that have stacks, and as a launched command exits."""

import pytest

from live.census import said, start_worker, total_of
from live.harness import Target, Tracer, attach, launch, source_line, workload
from live.report import warnings
from live.test_allocators import under


def lost_by(report, function):
    return sum(row.get("unreachable_count", 0) for row in report.stacks(function))


@pytest.mark.parametrize("lost", [1000, 0])
def test_an_attach_begins_with_a_census_and_new_blocks_get_their_reach(lost):
    with Target(workload("objects", "shop", lost)) as target:
        target.run_to("stocked")
        with attach(target, "--interval", "1h") as tracer:
            target.run_to("done")
            report = tracer.stop()
            first_report = tracer.stdout.text().partition("calls/s")[0]
    assert "g_sessions" in first_report and "from before" not in first_report.partition("live heap")[0]
    assert total_of(row for row in report.stacks(view="objects") if row["type"] == "Session")[1] == 6000 + 2 * lost
    assert {row["reach"] for row in report.stacks("log_in")} == {"reachable"}
    assert lost_by(report, "on_error") == pytest.approx(3 * lost, rel=0.01)
    assert report.process["rss_account"]["live_heap"] > 10 << 20
    lines = [finding["message"] for finding in report.json["findings"] if "allocated" in finding["stacks"]]
    assert any(f"objects.cpp:{source_line('objects.cpp', 'on_error')}" in line for line in lines) == bool(lost)


@pytest.mark.parametrize(
    "allocator", [pytest.param("glibc", marks=pytest.mark.core), "jemalloc", "tcmalloc", "mimalloc"]
)
@pytest.mark.parametrize("count", [400, -400], ids=["leaking", "healthy"])
def test_a_launched_command_ends_with_its_lost_blocks_by_stack(allocator, count):
    with Tracer("--fail-on", "unreachable", "--", *under(allocator, workload("heaps", "planted", count))) as tracer:
        start_worker(tracer)
        report = tracer.report(tracer.finish())
        # tcmalloc itself loses a block as it starts.
        assert tracer.wait() == (3 if count > 0 or allocator == "tcmalloc" else 0)
        lost = said(tracer.stdout.text(), "lost_blocks")
    # The memory of an allocator that is not read counts as a root, and points to some of its blocks.
    assert (0.99 if allocator in ("glibc", "jemalloc") else 0.6) * lost <= lost_by(report, "planted") <= lost
    assert lost_by(report, "keep_some") == 0
    messages = " ".join(finding["message"] for finding in report.json["findings"])
    assert (f"lose_singly (heaps.c:{source_line('heaps.c', 'lose_singly')}) made" in messages) == (count > 0)


def test_a_few_lost_bytes_fail_a_command_only_when_that_is_asked_for():
    assert not launch(workload("heaps", "one_block"), "--fail-on", "any").json["findings"]
    (finding,) = launch(workload("heaps", "one_block"), "--fail-on", "unreachable", status=3).json["findings"]
    assert finding["bytes"] == 8


def test_a_command_that_could_not_be_checked_says_so():
    report = launch(["sh", "-c", "kill -9 $$"], "--fail-on", "unreachable", status=137)
    assert "not checked for unreachable blocks" in warnings(report.process)


def test_for_another_allocator_the_objects_are_those_of_the_table():
    with Target(under("tcmalloc", workload("objects", "shop", 1000))) as target:
        target.run_to("stocked")
        with attach(target) as tracer:
            target.run_to("done")
            report = tracer.stop()
    assert total_of(row for row in report.stacks(view="objects") if row["type"] == "Context")[1] == 1000
    assert "only the blocks that the trace has seen made" in warnings(report.process)


@pytest.mark.host
@pytest.mark.parametrize("gap", [3, 0], ids=["idle", "batches"])
def test_after_a_late_attach_the_census_is_the_evidence_for_retention(gap):
    with Target(workload("heaps", "freed", gap)) as target:
        target.run_to("done")
        with attach(target, "--interval", "200ms") as tracer:
            for _ in range(12):
                tracer.stdout.expect("calls/s")
            report = tracer.stop()
    kinds = [finding["kind"] for finding in report.json["findings"]]
    assert ("retention" in kinds) == bool(gap)
