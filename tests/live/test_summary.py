"""What trace prints by default: a line an interval, each finding once, and a summary whose commands work."""

import re
import shlex

import pytest

from live.children import eventually
from live.harness import Target, attach, livebytes, source_line, workload

pytestmark = pytest.mark.host


def next_commands(text):
    return [shlex.split(line, comments=True) for line in re.findall(r"^  next: livebytes (.*)", text, re.MULTILINE)]


def test_a_leak_is_told_once_while_running_and_its_command_shows_its_stack(tmp_path):
    recording = tmp_path / "it's a run.db"
    place = f"growth.c:{source_line('growth.c', 'leak')}"
    with Target(workload("growth", "leak")) as target, attach(target, "--interval", "100ms", "-o", recording) as tracer:

        def leak_more():
            target.run_to("round")
            return "\n".join(tracer.stdout.lines).partition("  next: ")[2].count(" calls/s | ")

        eventually(leak_more, lambda lines_since: lines_since >= 5)
        tracer.stop()
        running, summary = tracer.stdout.text().split("\n\n", 1)
    told = [line.split(":")[0] for line in running.splitlines() if not line.startswith("RSS ")]
    # The leaked blocks are also lost, which a census may have found by now.
    assert [kind for kind in told if kind not in ("unreachable", "  next")] == ["growth"]

    assert len(summary.splitlines()) <= 50
    order = [summary.index(part) for part in (f"growth ({target.pid})", "heap: ", f"leak ({place})", "growth: leak")]
    assert order == sorted(order)
    command = next(command for command in next_commands(summary) if place in command)
    assert re.search(rf"from 1 stack.*leak +{place}\n.*main", livebytes(*command).stdout, re.DOTALL)
