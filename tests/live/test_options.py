"""The options that choose what is counted, what is shown, and for how long."""

import pytest

from live.harness import Target, attach, launch, run, workload

SIZES = workload("accounting", "sizes")
SITES = ["keep_small", "keep_medium", "keep_big"]
# `resident` samples pages at random, so its table may name any frame.
HEAP_ONLY = ("--view", "heap")


def test_the_table_of_a_launched_command_is_plain_text_on_standard_error():
    result = run(SIZES, "--plain")
    assert result.stdout == "ready\ngrown\ndone\n"
    assert result.stderr.index("keep_big") < result.stderr.index("keep_medium") < result.stderr.index("keep_small")
    assert "\x1b" not in result.stderr


def test_the_table_folds_template_arguments():
    table = run(workload("stacks", "in_template"), "--plain", *HEAP_ONLY).stderr
    assert "::grow" in table
    assert "char_traits" not in table


def test_the_table_hides_allocator_frames():
    table = run(workload("stacks", "through_new"), "--plain", *HEAP_ONLY).stderr
    assert "Cache::remember" in table
    assert "operator new" not in table


def test_top_limits_the_table_to_the_largest_stacks():
    table = run(SIZES, "--plain", "--top", 2, *HEAP_ONLY).stderr
    assert [site for site in SITES if site in table] == ["keep_medium", "keep_big"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--min-size 1000", [0, 10_000, 100_000]),
        ("--max-size 1000", [1000, 10_000, 0]),
        ("--min-size 101 --max-size 9KiB", [0, 10_000, 0]),
    ],
)
def test_size_limits_are_inclusive(flags, expected):
    report = launch(SIZES, *flags.split())
    assert [report.live(site)[0] for site in SITES] == expected


def test_older_hides_young_blocks():
    result = run(SIZES, "--older", "1h", "--plain")
    assert result.report.process["probed_calls"] >= 30
    assert result.report.live() == (0, 0)
    assert "keep_big" not in result.stderr


def test_older_shows_blocks_once_they_have_aged():
    with Target(SIZES) as target, attach(target, "--older", "1s", "--interval", "200ms", "--plain") as tracer:
        target.run_to("grown")
        tracer.stdout.expect("keep_medium")
        stack = tracer.stop().stack("keep_small")
    assert stack["live_bytes"] == 1000
    assert stack["age_seconds"] >= 1


def test_interval_prints_tables_while_the_target_runs():
    with Target(SIZES) as target, attach(target, "--interval", "200ms", "--plain") as tracer:
        target.run_to("grown")
        tracer.stdout.expect("keep_medium")
        assert not any("keep_big" in line for line in tracer.stdout.lines)
        target.run_to("done")
        tracer.stdout.expect("keep_big")
        assert tracer.stop().live() == (111_000, 30)


def test_duration_ends_the_trace_and_not_the_target():
    with Target(SIZES) as target, attach(target, "--duration", "1s") as tracer:
        assert tracer.report().process["exit"] is None
        assert target.finish() == 0


def test_a_trace_that_ends_just_after_a_reading_keeps_its_rate_of_calls():
    with Target(workload("resident", "drip", 4)) as target:
        target.send()
        with attach(target, "--duration", "2s") as tracer:
            assert tracer.report().process["calls_per_second"] > 0


def test_sampling_estimates_small_blocks_and_never_misses_a_large_one():
    report = launch(workload("accounting", "sampled"), "--sample", "32KiB")
    assert report.json["sample_bytes"] == 32 << 10
    # About 1,200 samples: this is over five standard deviations.
    assert report.live("keep_many") == pytest.approx((10_000 * 4096, 10_000), rel=0.16)
    assert report.stack("keep_many")["estimated"]
    assert report.live("keep_huge") == pytest.approx((16 << 20, 1), rel=0.001)
    assert report.live("allocate_and_free") == (0, 0)
