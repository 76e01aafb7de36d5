"""The `tensor` view of a real training loop."""

import subprocess

import pytest

from live.conftest import unavailable
from live.harness import Target, attach
from live.pythons import SCRIPTS, TORCH_PYTHONS, ask, installation, python_frames, script_line

pytestmark = pytest.mark.host
TRAIN = SCRIPTS / "train.py"
OUTPUT_BYTES = 64 * 512 * 4


@pytest.fixture(params=TORCH_PYTHONS, ids=installation)
def python(request):
    if subprocess.call([request.param, "-c", "import importlib.util as u; exit(not u.find_spec('torch'))"]):
        unavailable(f"{request.param} has no torch: run scripts/install-deps test")
    return request.param


def test_the_top_stack_is_the_leaking_line_and_running_out_of_memory_stays_caught(python):
    line = script_line("train.py", "leak")
    with Target([python, TRAIN]) as target:
        ask(target, "train 2")
        with attach(target, "--plain") as tracer:
            assert ask(target, "exhaust") == "caught"
            ask(target, "train 30")
            report = tracer.stop()
            assert f"train.py:{line} → clone\n" in tracer.stdout.text()
    top = report.stacks(view="tensor")[0]
    assert (python_frames(top, "line")[0], top["live_bytes"], top["live_count"]) == (line, 30 * OUTPUT_BYTES, 30)
    assert report.process["steps"] == 30
    assert top["bytes_per_step"] == pytest.approx(OUTPUT_BYTES, rel=0.2)
    assert not report.lost()


def test_dataloader_workers_show_their_own_leaks(python):
    with Target([python, TRAIN, 2]) as target, attach(target, "--view", "tensor") as tracer:
        ask(target, "train 30")
        report = tracer.stop()
    top = {process["pid"]: report.stacks(pid=process["pid"], view="tensor")[0] for process in report.json["processes"]}
    assert python_frames(top.pop(target.pid), "line")[0] == script_line("train.py", "leak")
    assert [python_frames(stack, "line")[0] for stack in top.values()] == [script_line("train.py", "worker")] * 2
