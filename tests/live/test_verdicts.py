"""Verdicts: what grows is named once, and what only seems to grow is not."""

import subprocess
import time

import pytest

from live.children import TIMEOUT, Child
from live.harness import Target, attach, source_line, workload
from live.pythons import SCRIPTS, TORCH_PYTHONS, ask, script_line

ROUNDS = 12
MIB = 1 << 20


def wait_for_reports(tracer, count=1):
    """Returns after a snapshot that began after the call."""
    tracer.stdout.skip()
    for _ in range(count + 1):
        tracer.stdout.expect("calls/s")


def findings(report, kind=None):
    return [finding for finding in report.json["findings"] if kind in (None, finding["kind"])]


def stop_at_a_verdict(tracer, work):
    """Keeps the target working until two reports have told of growth."""
    deadline = time.monotonic() + TIMEOUT
    while sum("keeps growing" in line for line in tracer.stdout.lines) < 2:
        assert time.monotonic() < deadline, "".join(tracer.stdout.lines[-40:])
        work()
        time.sleep(0.02)
    return tracer.stop()


def in_rounds(scenario):
    with Target(workload("growth", scenario)) as target, attach(target, "--interval", "50ms") as tracer:
        for _ in range(ROUNDS):
            target.run_to("round")
            wait_for_reports(tracer)
        target.finish()
        return tracer.report()


@pytest.mark.host
def test_a_leak_is_one_finding_at_its_line():
    with Target(workload("growth", "leak")) as target, attach(target, "--interval", "300ms") as tracer:
        (finding,) = findings(stop_at_a_verdict(tracer, lambda: target.run_to("round")))
    assert (finding["kind"], finding["view"]) == ("growth", "heap")
    assert f"leak (growth.c:{source_line('growth.c', 'leak')})" in finding["message"]
    assert finding["bytes_per_second"] > 0


@pytest.mark.host
@pytest.mark.parametrize("scenario", ["cache", "sawtooth"])
def test_memory_that_levels_off_or_rises_and_falls_is_no_finding(scenario):
    report = in_rounds(scenario)
    assert report.live()[0] >= 24 * MIB
    assert findings(report) == []


@pytest.mark.host
def test_arenas_that_keep_freed_memory_are_retention_and_the_account_adds_up():
    report = in_rounds("arenas")
    (finding,) = findings(report)
    assert (finding["kind"], finding["stacks"]) == ("retention", {})
    account = report.process["rss_account"]
    assert sum(account.values()) == report.process["rss_bytes"]
    assert account["held_by_allocator"] == pytest.approx(6 * 2000 * 8192, rel=0.1)


@pytest.mark.host
def test_redis_after_deleting_every_second_key_is_retention(tool, tmp_path):
    server, socket = tmp_path / "redis-server", tmp_path / "socket"
    server.symlink_to(tool("redis-check-rdb"))

    def for_keys(step, command):
        script = f"for i = 1, 40000, {step} do redis.call({command}) end"
        subprocess.run([tool("redis-cli"), "-s", socket, "eval", script, "0"], check=True, capture_output=True)

    with Child([server, "--port", 0, "--unixsocket", socket, "--save", "", "--dir", tmp_path]) as redis:
        redis.stdout.expect("(?i)ready to accept")
        with attach(redis, "--interval", "200ms") as tracer:
            for_keys(1, "'set', i, string.rep('x', 1500)")
            for_keys(2, "'del', i")
            wait_for_reports(tracer, 12)
            assert [finding["kind"] for finding in findings(tracer.stop())] == ["retention"]


@pytest.mark.host
@pytest.mark.parametrize("python", TORCH_PYTHONS)
@pytest.mark.parametrize(("loop", "marker"), [("train", "leak"), ("sum_losses", "graph")])
def test_a_training_loop_has_one_growth_finding_and_activations_are_not_blamed(python, loop, marker):
    with Target([python, SCRIPTS / "train.py"]) as target:
        ask(target, f"{loop} 2")
        with attach(target, "--interval", "500ms") as tracer:
            (finding,) = findings(stop_at_a_verdict(tracer, lambda: ask(target, f"{loop} 1")))
    assert finding["kind"] == "growth"
    assert finding["message"].startswith(f"train.py:{script_line('train.py', marker)} keeps growing")
    if loop == "train":
        assert finding["bytes_per_step"] == pytest.approx(64 * 512 * 4, rel=0.25)


@pytest.mark.host
@pytest.mark.parametrize("python", TORCH_PYTHONS)
def test_dataloader_workers_that_read_a_shared_list_are_copy_on_write(python):
    with Target([python, SCRIPTS / "train.py"]) as target:
        ask(target, "make_names")
        with attach(target, "--view", "resident") as tracer:
            ask(target, "read_names")
            found = findings(tracer.stop())
    assert [finding["kind"] for finding in found] == ["copy_on_write"] * 2
    assert all(f"by train.py:{script_line('train.py', 'read')}" in finding["message"] for finding in found)
