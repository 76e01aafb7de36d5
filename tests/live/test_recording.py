"""A recording gives the trace's own answer, and survives what ends or starves the tracer."""

import contextlib
import json
import shutil
import signal
import stat
from pathlib import Path

import pytest

from live.harness import MIB, ROOT, Target, Tracer, attach, launch, livebytes, report_of, run, workload
from live.report import names

SIZES = workload("accounting", "sizes")
VERSION_1 = ROOT / "tests/fixtures/version-1.db"


def test_report_agrees_with_the_json_of_the_same_run(tmp_path):
    recording = tmp_path / "run.db"
    traced = launch(SIZES, "-o", recording, env={"SUDO_UID": "1234"})
    assert [path.name for path in tmp_path.iterdir()] == ["run.db"]
    assert (stat.S_IMODE(recording.stat().st_mode), recording.stat().st_uid) == (0o600, 1234)
    read = report_of(recording, tmp_path)
    for ours, theirs in zip(read.json["stacks"], traced.json["stacks"], strict=True):
        assert ours.pop("age_seconds") == pytest.approx(theirs.pop("age_seconds"), abs=0.101)
    assert read.json == traced.json


def test_an_existing_recording_needs_force_and_a_link_is_never_followed(tmp_path):
    recording, link = tmp_path / "run.db", tmp_path / "link.db"
    recording.write_text("precious")
    link.symlink_to(recording)
    assert "--force" in livebytes("trace", "-o", recording, "--", *SIZES, status=1).stderr
    assert "symbolic link" in livebytes("trace", "--force", "-o", link, "--", *SIZES, status=1).stderr
    assert recording.read_text() == "precious"
    launch(SIZES, "--force", "-o", recording)
    assert report_of(recording, tmp_path).live("keep_big") == (100_000, 10)


def test_it_opens_after_sigkill(tmp_path):
    with Target(SIZES) as target, attach(target, "-o", tmp_path / "run.db", "--interval", "100ms") as tracer:
        target.run_to("done")
        tracer.wait_for_a_later_snapshot()
        tracer.signal(signal.SIGKILL)
        tracer.wait()
    assert report_of(tmp_path / "run.db", tmp_path).live("keep_big") == (100_000, 10)


@pytest.mark.host
def test_a_full_disk_is_one_warning_and_costs_only_what_follows(tmp_path):
    # The mount lives in a namespace that ends with its shell.
    script = 'mount -t tmpfs -o size=512k tmpfs "$0" && echo ready && read -r line'
    (tmp_path / "disk").mkdir()
    with Target(["unshare", "--mount", "sh", "-c", script, tmp_path / "disk"]) as holder, Target(SIZES) as target:
        disk = Path(f"/proc/{holder.pid}/root{tmp_path}/disk")
        inside = ("nsenter", f"--mount=/proc/{holder.pid}/ns/mnt")
        with Tracer("-p", target.pid, "-o", tmp_path / "disk/run.db", "--interval", "100ms", prefix=inside) as tracer:
            tracer.wait_for_probes()
            target.run_to("done")
            tracer.wait_for_a_later_snapshot()
            # The journal of a commit may hold some space at any one moment.
            for _ in range(3):
                with contextlib.suppress(OSError), (disk / "filler").open("ab") as filler:
                    filler.write(bytes(MIB))
                tracer.wait_for_a_later_snapshot()
            tracer.signal(signal.SIGINT)
            assert tracer.wait() == 1
            assert tracer.stderr.text().count("disk is full") == 1
        shutil.copytree(disk, tmp_path / "copy")
    assert report_of(tmp_path / "copy/run.db", tmp_path).live("keep_big") == (100_000, 10)


def test_ranks_merge_and_the_odd_one_is_named(tmp_path):
    recordings = [tmp_path / f"{rank}.db" for rank in range(3)]
    for rank, recording in enumerate(recordings):
        launch(workload("mebibytes", "at_once", 30 if rank == 1 else 1), "-o", recording, env={"RANK": str(rank)})
    text = livebytes("report", *recordings, "--by", "rank", "--view", "heap").stdout
    assert [line.split(":")[0] for line in text.splitlines() if " differs" in line] == ["rank 1 differs"]
    livebytes("diff", recordings[0], f"{recordings[1]}@peak", "--view", "heap", "-o", tmp_path / "diff.json")
    first = json.loads((tmp_path / "diff.json").read_text())["changes"][0]
    assert (names(first)[0], first["before_bytes"], first["after_bytes"]) == ("leak_mebibyte", MIB, 30 * MIB)


def test_growth_fails_the_trace_and_the_report_unless_it_is_suppressed(tmp_path):
    recording, known = tmp_path / "run.db", tmp_path / "known.txt"
    flags = ("--fail-on", "growth")
    traced = run(workload("mebibytes", "slowly", 60), "-o", recording, "--interval", "100ms", *flags, status=3)
    assert traced.stderr.count("failing on growth") == 1
    assert "leak_mebibyte" in livebytes("report", recording, *flags, status=3).stderr
    known.write_text("leak:leak_mebibyte\n")
    assert "suppressions hide" in livebytes("report", recording, *flags, "--suppress", known).stdout


def test_version_1_still_reads_whatever_lies_beside_it(tmp_path):
    recording = shutil.copy(VERSION_1, tmp_path / "run.db")
    alone = report_of(recording, tmp_path)
    assert (alone.live("keep_big"), alone.json["warnings"]) == ((100_000, 10), [])
    assert alone.stack("keep_big")["frames"][0]["file"].endswith("accounting.c")
    for name in ("accounting", "other.db", "run.db@peak", "suppressions.txt"):
        (tmp_path / name).write_text("keep_big\n")
    assert report_of(recording, tmp_path).json == alone.json
    assert "heap: 0 B before" in livebytes("diff", f"{recording}@0", f"{recording}@peak").stdout
    assert recording.read_bytes() == VERSION_1.read_bytes()
