"""A report tells of one moment: a true peak, without the processes that had ended, and with lines kept apart."""

import json
import re
import sqlite3

import pytest

from live.harness import MIB, Target, Tracer, attach, launch, livebytes, report_of, source_line, workload


def seconds_of_last_snapshot(recording):
    with sqlite3.connect(f"file:{recording}?mode=ro", uri=True) as database:
        return database.execute("SELECT max(time_ns) FROM snapshots").fetchone()[0] / 1e9 + 0.001


@pytest.mark.core
def test_a_peak_between_snapshots_is_exact(tmp_path):
    recording = tmp_path / "run.db"
    at_end = launch(workload("moments", "spike"), "-o", recording, "--interval", "1h")
    assert at_end.live("passing") == (0, 0)
    peak = report_of(recording, tmp_path, "--at", "peak")
    assert [peak.live(name) for name in ("early", "passing", "late")] == [(100_000, 100), (10_000_000, 2000), (0, 0)]
    assert "at its true peak" in livebytes("report", recording, "--at", "peak").stdout
    assert "after a peak of 9.63 MiB" in livebytes("report", recording).stdout
    pages = livebytes("report", recording, "--at", "peak", "--view", "resident", "--plain")
    assert "largest snapshot" in pages.stderr


def test_the_peak_of_several_threads_has_all_their_blocks(tmp_path):
    launch(workload("moments", "threads"), "-o", tmp_path / "run.db", "--interval", "1h", "--view", "heap")
    peak = report_of(tmp_path / "run.db", tmp_path, "--at", "peak")
    assert (peak.live("passing"), peak.live("early")) == ((10_000_000, 2000), (0, 0))


@pytest.mark.host
def test_a_sampled_peak_is_called_the_largest_snapshot(tmp_path):
    launch(workload("moments", "spike"), "-o", tmp_path / "run.db", "--sample", "64KiB")
    assert "largest snapshot" in livebytes("report", tmp_path / "run.db", "--at", "peak").stdout


@pytest.mark.host
def test_recycled_workers_are_level_in_every_sum(tmp_path):
    recording = tmp_path / "run.db"
    with Tracer("-o", recording, "--interval", "100ms", "--", *workload("moments", "workers", 6)) as tracer:
        moments = []
        tracer.stdout.expect("^ready$")
        for _ in range(5):
            tracer.send()
            tracer.stdout.expect("^working$")
            tracer.wait_for_a_later_snapshot()
            tracer.wait_for_a_later_snapshot()
            moments.append(f"{seconds_of_last_snapshot(recording):.3f}s")
        tracer.finish()
        assert tracer.report().live("passing") == (60 * MIB, 6), "JSON keeps each worker's last figures"
    outputs = [tmp_path / name for name in ("a.folded", "a.svg", "a.speedscope.json")]
    flags = [word for path in outputs for word in ("-o", path)]
    for form in ([], ["--plain"], ["--by", "line"], ["--by", "process"]):
        assert "heap: 10.0 MiB live" in livebytes("report", recording, "--at", moments[-1], *form, *flags).stdout
    assert re.search(r"10\.0 MiB +100% +0 +1 +passing", livebytes("report", recording, "--at", moments[-1]).stdout)
    assert outputs[0].read_text().count("passing") == 1
    assert f"{10 * MIB} bytes live" in outputs[1].read_text()
    assert json.loads(outputs[2].read_text())["profiles"][0]["endValue"] == 10 * MIB
    difference = livebytes("diff", f"{recording}@{moments[0]}", f"{recording}@{moments[-1]}", "--view", "heap")
    assert "10.0 MiB before, 10.0 MiB after, no change" in difference.stdout

    worker = report_of(recording, tmp_path).json["processes"][1]["pid"]
    assert "heap: 10.0 MiB live" in livebytes("report", recording, "-p", str(worker)).stdout


@pytest.mark.host
def test_a_difference_names_the_line_that_leaks_and_not_its_neighbour(tmp_path):
    recording = tmp_path / "run.db"
    with (
        Target(workload("moments", "two_lines")) as target,
        attach(target, "-o", recording, "--interval", "100ms", "--view", "heap") as tracer,
    ):
        target.run_to("round")
        tracer.wait_for_a_later_snapshot()
        tracer.wait_for_a_later_snapshot()
        before = seconds_of_last_snapshot(recording)
        for _ in range(3):
            target.run_to("round")
        tracer.stop()
    for form in ([], ["--plain"]):
        text = livebytes("diff", f"{recording}@{before:.3f}s", recording, *form).stdout
        lines = re.findall(r"two_lines\W+moments\.c:(\d+)", text)
        assert lines == [str(source_line("moments.c", "leaks"))], text
        assert re.search(r"\+3\.00 MiB +1\.00 MiB +4\.00 MiB", text)
