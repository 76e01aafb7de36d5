"""Processes are followed through fork, exec, new libraries and lost threads; one that cannot be is named."""

import os
import platform
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from live.children import Child, eventually
from live.harness import LISTEN, MIB, NEW_PID_NAMESPACE, PLUGIN, SOURCES, Target, Tracer, attach, launch, workload
from live.report import warnings

LEAK = workload("processes", "leak", 5)
# Prints its pid, then becomes the command that follows.
ANNOUNCE = ["sh", "-c", 'echo $$; exec "$@"', "sh"]


def kept_by_process(report):
    """The pid of each process that called keep_mib and what it kept, in MiB, in the order of their starts."""
    stacks = sorted(report.stacks("keep_mib"), key=lambda stack: stack["process_id"])
    return [(stack["pid"], stack["live_bytes"] / MIB) for stack in stacks]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.mark.core
def test_a_forked_child_has_a_table_of_its_own():
    report = launch(workload("processes", "forks"))
    parent, child = report.json["processes"]
    assert kept_by_process(report) == [(parent["pid"], 10), (child["pid"], 3)]
    assert parent["seen_from_start"] and child["seen_from_start"]


def test_a_launched_trace_lasts_until_the_last_descendant_has_ended():
    script = '(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; exec "$@") & exit 3'
    assert launch(["sh", "-c", script, "sh", *LEAK], status=3).live("keep_mib") == (5 * MIB, 1)


def test_a_reused_pid_is_a_new_process():
    with Tracer("--", *workload("processes", "reuses_pid", 5000), prefix=NEW_PID_NAMESPACE) as tracer:
        tracer.finish()
        assert kept_by_process(tracer.report()) == [(5000, 1), (5000, 2)]


@pytest.mark.parametrize("flags", [(), ("--disable", "multi-links")], ids=["default", "perf-events"])
class TestALeaderThatExitsFirst:
    COMMAND = workload("processes", "leader_exits")

    def test_when_launched(self, flags):
        assert launch(self.COMMAND, *flags).live("keep_mib") == (2 * MIB, 1)

    def test_before_the_attach(self, flags):
        with Target(self.COMMAND) as target:
            target.run_to("alone")
            eventually(lambda: state(target.pid), lambda found: found == "Z")
            with attach(target, *flags) as tracer:
                assert target.finish() == 0
                assert tracer.report().live("keep_mib") == (2 * MIB, 1)

    def test_after_the_attach(self, flags):
        with Target(self.COMMAND) as target, attach(target, *flags, *LISTEN) as tracer:
            target.run_to("alone")
            tracer.wait_for_a_later_snapshot()
            assert target.finish() == 0
            assert tracer.report().live("keep_mib") == (2 * MIB, 1)


def test_an_unloaded_library_keeps_its_names():
    stack = launch(workload("processes", "unloads"), env=PLUGIN).stack("plugin_leak")
    assert (stack["live_bytes"], stack["frames"][0]["module"], stack["complete"]) == (7000, "libplugin.so", True)


@pytest.mark.parametrize("replaced", [True, False], ids=["replaced", "deleted"])
def test_names_come_from_the_file_that_ran(replaced, tmp_path):
    program = Path(shutil.copy(LEAK[0], tmp_path))
    with Target([program, *LEAK[1:]]) as target:
        program.unlink()
        if replaced:
            shutil.copy(workload("accounting")[0], program)
        with attach(target) as tracer:
            assert target.finish() == 0
            assert tracer.report().live("keep_mib") == (5 * MIB, 1)


@pytest.mark.parametrize(("scenario", "view", "size"), [("new_child", "heap", 3 * MIB), ("new_library", "pool", MIB)])
def test_what_a_running_process_starts_or_loads_is_picked_up(scenario, view, size):
    flags = ["--allocator", "plugin_alloc(size)", *LISTEN]
    with Target(workload("processes", scenario), PLUGIN) as target, attach(target, *flags) as tracer:
        target.send()
        eventually(tracer.metrics, lambda metrics: any(metrics.values("livebytes_live_bytes", view=view)))
        assert target.finish() == 0
        report = tracer.report()
    (stack,) = [stack for stack in report.stacks(scenario, view=view) if stack["live_bytes"] == size]
    process = report.process_with(stack["pid"])
    assert 0 < process["seen_since_seconds"] < report.json["elapsed_seconds"] and not process["seen_from_start"]


def held_pid(tracer):
    """The pid of an announced workload, once it waits at its first step."""
    pid = int(tracer.stdout.expect(r"^\d+$")[0])
    tracer.stdout.expect("^ready$")
    return pid


def test_a_held_command_obeys_job_control():
    with Tracer(*LISTEN, "--", *ANNOUNCE, *LEAK) as tracer:
        tracer.wait_for_url()
        pid = held_pid(tracer)
        os.kill(pid, signal.SIGSTOP)
        tracer.send()
        tracer.wait_for_a_later_snapshot()
        assert state(pid) in "tT" and "done\n" not in tracer.stdout.lines
        os.kill(pid, signal.SIGCONT)
        tracer.finish()
        assert tracer.report().live("keep_mib") == (5 * MIB, 1)


def test_a_held_command_gets_its_own_signals_and_none_of_the_holds():
    # The handlers outlast the loading of a library, which the hold stops for by one of these signals.
    with Tracer("--", *workload("processes", "signals"), env=PLUGIN) as tracer:
        assert tracer.finish() == 0
        assert tracer.stdout.text().split() == ["ready", "loaded", "SIGWINCH", "SIGURG", "SIGUSR1", "done"]


def test_a_command_goes_on_if_the_tracer_is_killed_while_it_holds():
    with Tracer("--", *ANNOUNCE, *workload("processes", "unloads"), env=PLUGIN) as tracer:
        pid = held_pid(tracer)
        tracer.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
        tracer.send()
        eventually(lambda: state(pid), lambda found: found == "t")
        tracer.signal(signal.SIGKILL)
        tracer.finish()
        assert tracer.stdout.text().endswith("ready\ndone\n")


def test_without_the_hold_a_command_is_not_ptraced_and_is_seen_late():
    with Tracer("--no-hold", *LISTEN, "--", *ANNOUNCE, *LEAK) as tracer:
        tracer.wait_for_url()
        pid = held_pid(tracer)
        assert "TracerPid:\t0\n" in Path(f"/proc/{pid}/status").read_text()
        tracer.wait_for_heap(pid=pid, comm="processes")
        tracer.wait_for_a_later_snapshot()
        tracer.finish()
        report = tracer.report()
    assert report.live("keep_mib") == (5 * MIB, 1)
    assert not report.process["seen_from_start"]


def warnings_beside_a_sound_process(command):
    with Target(command) as odd, Target(LEAK) as sound, attach([odd, sound]) as tracer:
        assert odd.finish() == sound.finish() == 0
        report = tracer.report()
    assert report.live("keep_mib", pid=sound.pid) == (5 * MIB, 1)
    assert not warnings(report.process_with(sound.pid))
    return warnings(report.process_with(odd.pid))


if platform.machine() == "x86_64":

    @pytest.mark.host
    def test_a_32_bit_process_is_named(tool, tmp_path):
        command = [tool("gcc"), "-m32", "-nostdlib", "-static", SOURCES / "i386.s", "-o", tmp_path / "i386"]
        subprocess.run(command, check=True)
        assert "32-bit" in warnings_beside_a_sound_process([tmp_path / "i386"])


def test_a_damaged_file_is_named(tmp_path):
    program = Path(shutil.copy(LEAK[0], tmp_path / "damaged"))
    # The loader reads no sections, so it still runs with their table beyond the end of the file.
    with program.open("r+b") as file:
        file.seek(0x28)
        file.write(struct.pack("<Q", 1 << 40))
    assert f"{program} has damaged" in warnings_beside_a_sound_process([program, *LEAK[1:]])


def test_a_process_that_exits_before_its_probes_are_in_place_is_named():
    with (
        Child(["sh", "-c", 'echo ready; read -r _; "$0"; echo ended; read -r _', *workload("quick")]) as shell,
        Target(LEAK) as sound,
    ):
        shell.stdout.expect("^ready$")
        with attach([shell, sound]) as tracer:
            tracer.signal(signal.SIGSTOP)
            os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
            shell.send()
            shell.stdout.expect("^ended$")
            tracer.signal(signal.SIGCONT)
            shell.finish()
            assert sound.finish() == 0
            report = tracer.report()
    (quick,) = [process for process in report.json["processes"] if process["comm"] == "quick"]
    assert "ended before its probes" in warnings(quick)
    assert report.live("keep_mib") == (5 * MIB, 1)
