"""Files and metrics hold the same figures, and files are written however the trace ends."""

import signal
import stat
import subprocess

import pytest

from live import pprof
from live.children import TIMEOUT
from live.harness import LISTEN, Target, attach, launch, workload

SIZES = workload("accounting", "sizes")
FILES = ["heap.folded", "heap.json", "heap.pb.gz"]


def outputs(folder):
    return [word for name in FILES for word in ("-o", folder / name)]


def test_json_describes_the_process_and_its_stacks():
    report = launch(SIZES)
    process, stack = report.process, report.stack("keep_big")
    assert (report.json["format_version"], report.json["sample_bytes"]) == (1, 0)
    assert report.json["findings"] == report.json["warnings"] == process["warnings"] == []
    assert (process["comm"], process["exit"]["code"], process["seen_from_start"]) == ("accounting", 0, True)
    assert (stack["pid"], stack["process_id"]) == (process["pid"], process["id"])
    assert (stack["allocated_bytes"], stack["allocated_count"]) == (100_000, 10)
    assert stack["age_seconds"] >= 0
    assert {frame["kind"] for frame in stack["frames"]} == {"native"}


def test_folded_stacks_run_from_the_root_and_end_in_live_bytes(tmp_path):
    launch(SIZES, "-o", tmp_path / "heap.folded")
    rows = [line.rsplit(" ", 1) for line in (tmp_path / "heap.folded").read_text().splitlines()]
    assert {stack.partition(";sizes;")[2]: int(size) for stack, size in rows} == {
        "keep_small;keep_many": 1000,
        "keep_medium;keep_many": 10_000,
        "keep_big;keep_many": 100_000,
    }


def test_pprof_decodes_to_the_same_figures(tmp_path):
    launch(SIZES, "-o", tmp_path / "heap.pb.gz")
    samples = {tuple(stack[:3]): values for stack, values in pprof.samples(tmp_path / "heap.pb.gz")}
    assert sum(values["inuse_space"] for values in samples.values()) == 111_000
    assert samples["keep_many", "keep_big", "sizes"] == {
        "alloc_objects": 10,
        "alloc_space": 100_000,
        "inuse_objects": 10,
        "inuse_space": 100_000,
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_writes_exactly_the_outputs_asked_for(number, tmp_path):
    with Target(SIZES) as target, attach(target, *outputs(tmp_path)) as tracer:
        target.run_to("done")
        report = tracer.stop(number)
    assert report.live() == (111_000, 30)
    assert report.process["exit"] is None
    assert report.process["rss_bytes"] > 0
    assert sorted(path.name for path in tmp_path.iterdir() if path.stat().st_size) == FILES
    assert len(list(tmp_path.iterdir())) == len(FILES)


def test_files_are_private_to_the_user_behind_sudo(tmp_path):
    (tmp_path / "heap.json").touch(0o644)
    launch(SIZES, *outputs(tmp_path), env={"SUDO_UID": "65534", "SUDO_GID": "65534"})
    found = [(tmp_path / name).stat() for name in FILES]
    assert {(file.st_uid, stat.S_IMODE(file.st_mode)) for file in found} == {(65534, 0o600)}


def test_metrics_follow_the_target():
    with Target(SIZES) as target, attach(target, *LISTEN) as tracer:
        labels = {"view": "heap", "pid": target.pid, "comm": "accounting"}
        target.run_to("grown")
        tracer.metrics_showing("livebytes_live_bytes", 11_000, **labels)
        target.run_to("done")
        metrics = tracer.metrics_showing("livebytes_live_bytes", 111_000, **labels)
    assert metrics.values("livebytes_live_blocks", **labels) == [30]
    assert sum(metrics.values("livebytes_site_live_bytes", view="heap")) == 111_000
    assert metrics.values("livebytes_lost_total", kind="blocks") == [0]


@pytest.mark.host
def test_promtool_accepts_the_metrics(tool):
    command = [tool("promtool"), "check", "metrics"]
    with Target(SIZES) as target, attach(target, *LISTEN) as tracer:
        target.run_to("done")
        metrics = tracer.metrics_showing("livebytes_live_bytes", 111_000, view="heap")
    check = subprocess.run(command, input=metrics.text, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
