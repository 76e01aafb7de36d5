"""Live bytes and blocks are exact, and what could not be counted is said."""

import pytest

from live.harness import Target, attach, launch, workload
from live.marks import with_core
from live.report import names, warnings

MARKER = (77, 1)
NOTHING = (0, 0)

FAMILY = {
    "by_malloc": (101, 1),
    "by_calloc": (102, 1),
    "by_realloc": (103, 1),
    "by_reallocarray": (104, 1),
    "by_memalign": (105, 1),
    "by_valloc": (106, 1),
    "by_pvalloc": (107, 1),
    "by_aligned_alloc": (128, 1),
    "by_posix_memalign": (218, 2),
}

SCENARIOS = {
    "family": FAMILY,
    "impossible": {"ask_too_much": NOTHING, "keep_marker": MARKER},
    "churn": {"allocate_and_free": NOTHING, "keep_marker": MARKER},
    "keepers": {"keep_24": (1_200_000, 50_000), "keep_40": (2_000_000, 50_000)},
    "handoff": {"fill_blocks": NOTHING, "keep_marker": MARKER},
    "resizes 1": {"resize": (100, 1)},
    "resizes 2": {"resize": (100, 1)},
    "resizes 3": {"resize": (5000, 1)},
    "resizes 4": {"resize": NOTHING, "keep_marker": MARKER},
}


@pytest.mark.parametrize("scenario", with_core(SCENARIOS, "family", "churn", "resizes 3"))
def test_live_bytes_are_exact(scenario):
    report = launch(workload("accounting", *scenario.split()))
    assert {function: report.live(function) for function in SCENARIOS[scenario]} == SCENARIOS[scenario]
    assert all(stack["complete"] and not stack["estimated"] for stack in report.stacks())
    assert report.lost() == {}


def test_an_attached_process_is_as_exact_as_a_launched_one():
    with Target(workload("accounting", "family")) as target, attach(target) as tracer:
        assert target.finish() == 0
        report = tracer.report()
    assert {function: report.live(function) for function in FAMILY} == FAMILY
    assert report.live() == report.live("family")
    assert report.process["seen_from_start"] is False


def test_a_block_that_glibc_maps_counts_once():
    report = launch(workload("accounting", "large"))
    assert report.live() == (1 << 20, 1)
    assert names(report.stack("large"))[0] == "large"
    # The kernel's return trampoline lies in no file.
    assert all(frame["module"] for frame in report.stack("large")["frames"])


def test_frees_of_blocks_from_before_the_attach_are_ignored():
    with Target(workload("accounting", "early_frees")) as target:
        target.run_to("filled")
        with attach(target) as tracer:
            target.run_to("done")
            report = tracer.stop()
    assert report.live() == report.live("keep_marker") == MARKER
    assert report.process["probed_calls"] >= 1001
    assert report.lost() == {}


def remedies(report):
    return " ".join(warning["remedy"] for warning in report.json["warnings"])


def test_a_filling_block_table_makes_estimates_of_the_process_that_fills_it_and_of_no_other():
    with (
        Target(workload("accounting", "many_blocks", 20_000)) as large,
        Target(workload("accounting", "many_blocks", 9)) as small,
        attach([large, small], "--max-blocks", 8192, "--view", "heap") as tracer,
    ):
        large.run_to("done")
        small.run_to("done")
        report = tracer.stop()
    assert report.lost() == {}
    assert report.live(pid=large.pid)[1] == pytest.approx(20_000, rel=0.25)
    assert all(stack["estimated"] for stack in report.stacks(pid=large.pid))
    assert report.json["sample_bytes"] > 16
    assert "--max-blocks" in warnings(report.process_with(large.pid))
    assert report.live(pid=small.pid)[1] == 10
    assert not any(stack["estimated"] for stack in report.stacks(pid=small.pid))


def test_under_check_a_full_block_table_is_counted_with_its_remedy():
    report = launch(workload("accounting", "many_blocks", 5000), "--max-blocks", 1024, "--check")
    assert report.lost()["blocks"] > 0
    assert report.live()[1] + report.lost()["blocks"] == 5001
    assert "--max-blocks" in remedies(report)


def test_a_full_stack_table_loses_names_but_no_bytes():
    report = launch(workload("accounting", "many_stacks", 10), "--max-stacks", 64)
    assert report.lost()["stacks"] > 0
    assert report.live() == (1024 * 16 + 77, 1025)
    assert sum(not stack["frames"] for stack in report.stacks()) == 1
    assert "--max-stacks" in remedies(report)


def test_similar_stacks_are_kept_apart():
    report = launch(workload("accounting", "many_stacks", 10))
    assert [stack["live_bytes"] for stack in report.stacks("branch")] == [16] * 1024
    assert report.lost() == {}
