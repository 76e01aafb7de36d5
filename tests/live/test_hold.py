"""The hold gives way to programs that need ptrace, and a tracer that is killed or stopped harms no target."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from live.children import Child, eventually
from live.harness import LISTEN, LIVEBYTES, MIB, PLUGIN, Target, Tracer, attach, libc_is_patched, run, workload

pytestmark = pytest.mark.host
LEAK = workload("processes", "leak", 5)
# Prints its pid, then becomes the command that follows.
ANNOUNCE = ["sh", "-c", 'echo $$; exec "$@"', "sh"]
AS_A_DESCENDANT = ["sh", "-c", '"$@"; exit $?', "sh"]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def announced_pid(tracer):
    pid = int(tracer.stdout.expect(r"^\d+$")[0])
    tracer.stdout.expect("^ready$")
    return pid


def stop(tracer, number):
    tracer.signal(number)
    assert os.waitid(os.P_PID, tracer.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED


@pytest.fixture
def job_control(monkeypatch):
    """Starts children as a shell does. SIGTSTP does not stop one that leads a session of its own."""
    popen = subprocess.Popen

    def in_this_session(command, **options):
        return popen(command, **{**options, "start_new_session": False, "process_group": 0})

    monkeypatch.setattr(subprocess, "Popen", in_this_session)


@pytest.mark.parametrize(("program", "prefix"), [("sanitized", []), ("sanitized_static", AS_A_DESCENDANT)])
def test_a_sanitized_program_can_check_for_leaks(program, prefix):
    ran = run([*prefix, *workload(program)], "--view", "heap")
    assert ran.stdout == "done\n"
    assert "needs ptrace for its sanitizer's leak check" in ran.stderr
    assert ran.report.live("keep_one") == (12345, 1)


@pytest.mark.parametrize(
    ("prefix", "debugger", "arguments"),
    [
        ([], "gdb", ["-nx", "-batch", "-return-child-result", "-ex", "run", "--args"]),
        (AS_A_DESCENDANT, "strace", ["-f", "-e", "trace=none"]),
    ],
)
def test_a_debugger_can_trace_its_own_child(tool, prefix, debugger, arguments):
    with Tracer(*LISTEN, "--view", "heap", "--", *prefix, tool(debugger), *arguments, *ANNOUNCE, *LEAK) as tracer:
        tracer.wait_for_url()
        pid = announced_pid(tracer)
        tracer.wait_for_heap(pid=pid, comm="processes")
        tracer.wait_for_a_later_snapshot()
        tracer.finish()
        report = tracer.report()
        assert f"{debugger} uses ptrace itself" in tracer.stderr.text()
        assert "SIGWINCH" not in tracer.stderr.text()
    assert report.live("keep_mib") == (5 * MIB, 1)
    assert [process["seen_from_start"] for process in report.json["processes"] if process["pid"] == pid] == [False]


def test_a_tracer_that_is_killed_during_a_hold_leaves_no_signal_behind():
    with Tracer("--", *ANNOUNCE, *workload("processes", "signals"), env=PLUGIN) as tracer:
        pid = announced_pid(tracer)
        stop(tracer, signal.SIGSTOP)
        tracer.send()
        eventually(lambda: state(pid), lambda found: found == "t")
        tracer.signal(signal.SIGKILL)
        tracer.finish()
        # After "loaded" it raises these itself.
        assert tracer.stdout.text().split()[1:] == ["ready", "loaded", "SIGWINCH", "SIGURG", "SIGUSR1", "done"]


def test_a_launched_command_runs_on_while_the_tracer_is_stopped(job_control):
    script = 'echo $$; echo ready; read line; /bin/true; echo forked; read line; exec "$@"'
    with Tracer(*LISTEN, "--", "sh", "-c", script, "sh", *LEAK) as tracer:
        tracer.wait_for_url()
        pid = announced_pid(tracer)
        stop(tracer, signal.SIGTSTP)
        tracer.send()
        tracer.stdout.expect("^forked$")
        tracer.signal(signal.SIGCONT)
        tracer.send()
        tracer.wait_for_heap(pid=pid, comm="processes")
        tracer.wait_for_a_later_snapshot()
        tracer.finish()
        report = tracer.report()
        assert "no longer held" in tracer.stderr.text()
    assert report.live("keep_mib") == (5 * MIB, 1)
    late = {process["comm"]: process for process in report.json["processes"]}
    assert not late["processes"]["seen_from_start"]
    assert late["true"]["warnings"]


def test_a_stopped_tracer_ends_the_trace_of_a_running_process_first(job_control):
    with Target(LEAK) as target, attach(target) as tracer:
        target.run_to("done")
        assert libc_is_patched(target.pid)
        stop(tracer, signal.SIGTSTP)
        assert not libc_is_patched(target.pid)
        assert tracer.descriptors(r"^link_type:.*") == []
        tracer.signal(signal.SIGCONT)
        assert tracer.report().live("keep_mib") == (5 * MIB, 1)
        assert "the trace ends here" in tracer.stderr.text()


def test_serve_starts_anew_when_it_is_continued(job_control):
    with Target(LEAK) as target, Child([LIVEBYTES, "serve", "-p", target.pid, *LISTEN]) as server:
        server.stderr.expect("^livebytes: tracing ")
        stop(server, signal.SIGTSTP)
        assert not libc_is_patched(target.pid)
        server.signal(signal.SIGCONT)
        server.stderr.expect("starting a new trace")
        server.stderr.expect("^livebytes: tracing ")
        server.signal(signal.SIGTERM)
        assert server.wait() == 0
