"""A target behaves the same traced or not, and other processes are left alone."""

import signal

import pytest

from live.children import eventually
from live.harness import Target, Tracer, attach, libc_is_patched, run, workload

SIZES = workload("accounting", "sizes")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=lambda number: number.name)
def test_the_target_gets_its_own_code_back_when_the_tracer_ends(number):
    with Target(SIZES) as target, attach(target) as tracer:
        target.run_to("grown")
        assert libc_is_patched(target.pid)
        tracer.signal(number)
        tracer.wait()
        eventually(lambda: libc_is_patched(target.pid), lambda patched: not patched)
        target.run_to("done")
        assert target.finish() == 0


def test_a_launched_command_outlives_a_killed_tracer():
    with Tracer("--", *SIZES) as tracer:
        tracer.stdout.expect("^ready$")
        tracer.signal(signal.SIGKILL)
        tracer.wait()
        tracer.finish()
        assert tracer.stdout.text() == "ready\ngrown\ndone\n"


def test_other_users_of_the_same_libc_are_never_probed():
    with Target(SIZES) as earlier, Target(SIZES) as target, attach(target) as tracer, Target(SIZES) as later:
        for process in (earlier, target, later):
            process.run_to("done")
        assert [libc_is_patched(process.pid) for process in (earlier, target, later)] == [False, True, False]
        report = tracer.stop()
    assert report.process["pid"] == target.pid
    assert report.live() == (111_000, 30)


def test_a_thrown_bad_alloc_is_still_caught():
    assert run(workload("stacks", "catches_bad_alloc")).stdout == "ready\ncaught\ndone\n"


def test_a_launched_command_keeps_its_streams_and_status():
    with Tracer("--", "sh", "-c", 'read -r line; echo "out $line"; echo "err $line" >&2; exit 7') as tracer:
        tracer.send("hello")
        report = tracer.report(status=7)
        assert tracer.stdout.text() == "out hello\n"
        assert "err hello\n" in tracer.stderr.text()
    assert report.process["exit"] == {"code": 7, "signal": None, "oom_killed": False}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_reaches_a_launched_command_after_the_outputs_are_written(number):
    with Tracer("--", *SIZES) as tracer:
        tracer.send()
        tracer.stdout.expect("^grown$")
        tracer.signal(number)
        assert tracer.report(status=128 + number).live() == (11_000, 20)


def test_a_command_killed_by_a_signal_is_reported_so():
    report = run(["sh", "-c", "kill -USR1 $$"], status=128 + signal.SIGUSR1).report
    assert report.process["exit"] == {"code": None, "signal": signal.SIGUSR1, "oom_killed": False}
