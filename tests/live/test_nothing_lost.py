"""What a trace knows survives a blocked output, a signal, an exec, a dump and the reuse of the kernel's tables."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from live.children import TIMEOUT, eventually
from live.harness import BUILD, LIVEBYTES, MIB, Target, Tracer, attach, launch, livebytes, report_of, workload
from live.report import Report, names
from live.serving import serve
from live.test_deaths import functions
from live.test_recording import SIZES

REFUSING_LIBBPF = BUILD / "tests/workloads/librefusing_libbpf.so"


def rss_of(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def snapshots_in(recording):
    query = ["sqlite3", "-readonly", recording, "SELECT count(*) FROM snapshots"]
    return int(subprocess.run(query, capture_output=True, text=True).stdout or 0)


@contextlib.contextmanager
def trace_into_a_full_pipe(*arguments):
    """Yields the tracer, and the end of its output and log that nothing has read."""
    unread, output = os.pipe()
    os.write(output, b"\n" * fcntl.fcntl(output, fcntl.F_GETPIPE_SZ))
    words = [str(word) for word in (LIVEBYTES, "trace", "--interval", "100ms", *arguments)]
    tracer = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    os.close(output)
    with open(unread, "rb") as pipe:
        try:
            yield tracer, pipe
        finally:
            tracer.kill()
            tracer.wait()


@pytest.mark.host
def test_an_unread_pipe_costs_no_memory_no_snapshot_and_no_file(tool, tmp_path):
    tool("sqlite3")
    recording, output = tmp_path / "run.db", tmp_path / "last.json"
    script = "import mmap\nprint('ready', flush=True)\nwhile True: mmap.mmap(-1, 4096).close()"
    with (
        Target([sys.executable, "-c", script]) as target,
        trace_into_a_full_pipe("-p", target.pid, "--view", "mapped", "-o", recording, "-o", output) as (tracer, _),
    ):
        eventually(lambda: snapshots_in(recording), lambda count: count >= 10)
        early = rss_of(tracer.pid)
        eventually(lambda: snapshots_in(recording), lambda count: count >= 50)
        assert rss_of(tracer.pid) < early + 8 * MIB
        tracer.terminate()
        assert tracer.wait(TIMEOUT) == 0
    assert Report(output).json["views"] == ["mapped"]


def test_a_late_reader_gets_the_last_report_and_is_told_what_it_missed(tmp_path):
    output = tmp_path / "last.json"
    with (
        Target(SIZES) as target,
        trace_into_a_full_pipe("-p", target.pid, "--duration", "2s", "--plain", "-o", output) as (tracer, pipe),
    ):
        eventually(output.exists, bool)
        text = pipe.read().decode()
        assert tracer.wait(TIMEOUT) == 0
    assert re.search(r"\d+ reports? skipped, as the output was not being read\)\n\nheap: ", text)
    assert f"wrote {output}" in text


@pytest.mark.host
def test_a_slow_reader_gets_the_whole_report_after_sigterm():
    with Target(workload("forest", "grow", 1000)) as target:
        flags = ("-p", target.pid, "--view", "heap", "--plain", "--top", 1000, "--interval", "1h")
        with subprocess.Popen(
            [str(word) for word in (LIVEBYTES, "trace", *flags)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as tracer:
            tracer.stderr.readline()
            target.run_to("grown")
            tracer.terminate()
            text = b""
            while piece := os.read(tracer.stdout.fileno(), 8192):
                text += piece
                time.sleep(0.2)
    assert len(text) > 3 * 65536 and b" calls/s | " in text


@pytest.mark.core
def test_sighup_writes_the_outputs():
    with Target(SIZES) as target, attach(target) as tracer:
        target.run_to("done")
        assert tracer.stop(signal.SIGHUP).live("keep_big") == (100_000, 10)


def test_sighup_is_passed_on_to_a_launched_command():
    with Tracer("--", *SIZES) as tracer:
        tracer.stdout.expect("^ready$")
        tracer.signal(signal.SIGHUP)
        assert tracer.report(128 + signal.SIGHUP).process["comm"] == "accounting"


def test_under_nohup_the_trace_goes_on():
    with Target(SIZES) as target, Tracer("-p", target.pid, "--interval", "100ms", prefix=["nohup"]) as tracer:
        tracer.wait_for_probes()
        tracer.signal(signal.SIGHUP)
        tracer.wait_for_a_later_snapshot()
        target.run_to("done")
        assert tracer.stop().live("keep_big") == (100_000, 10)


def test_serve_dumps_a_crash_that_came_just_before_its_own_end(tmp_path):
    with (
        Target(workload("misuse", "aborts")) as target,
        serve("-p", target.pid, "--dump-dir", tmp_path, "--interval", "1h") as server,
    ):
        assert target.finish() == -signal.SIGABRT
        server.child.signal(signal.SIGTERM)
        assert server.child.wait() == 0
    (dump,) = tmp_path.glob("*-fatal_signal.db")
    assert "aborts" in functions(report_of(dump, tmp_path).json["findings"][0], "at")


def test_serve_dumps_a_crash_though_the_process_is_kept_for_less_than_an_interval(tmp_path):
    flags = ("--dump-dir", tmp_path, "--interval", "4s", "--keep-ended", "1ms")
    with Target(workload("misuse", "aborts")) as target, serve("-p", target.pid, *flags) as server:
        assert target.finish() == -signal.SIGABRT
        server.child.stderr.expect("wrote .*-fatal_signal.db")


def test_a_dump_keeps_the_verdict(tmp_path):
    with (
        Target(workload("mebibytes", "slowly", 100_000)) as target,
        serve("-p", target.pid, "--dump-dir", tmp_path, "--max-overhead", "1000%") as server,
    ):
        target.send()
        eventually(lambda: server.snapshot()["findings"], bool)
        target.signal(signal.SIGABRT)
        server.child.stderr.expect("wrote .*-fatal_signal.db")
    (dump,) = tmp_path.glob("*.db")
    assert "leak_mebibyte" in livebytes("report", dump, "--fail-on", "growth", status=3).stderr


def test_a_finding_outlasts_exec():
    report = launch(workload("misuse", "too_much_then_exec"), "--fail-on", "failed_allocation", status=3)
    (finding,) = report.json["findings"]
    assert (finding["pid"], report.process["comm"]) == (report.process["pid"], "true")
    assert finding["message"].endswith("failed (in misuse, before an exec)")
    assert functions(finding, "at")[:2] == ["make_block", "too_much"]


def test_check_keeps_a_freed_blocks_stacks_while_far_more_come_and_go_than_fit():
    flags = ("--check", "--view", "heap", "--max-stacks", 1000, "--interval", "200ms")
    with Target(workload("misuse", "late_double_free")) as target, attach(target, *flags) as tracer:
        for _ in range(6):
            target.run_to("churned")
            # Unused stacks are forgotten at one pass, and given back at another, half a second later.
            for _ in range(3):
                tracer.wait_for_a_later_snapshot()
        assert target.finish() == -signal.SIGABRT
        report = tracer.report()
    (finding,) = (finding for finding in report.json["findings"] if finding["kind"] == "double_free")
    assert [functions(finding, part)[0] for part in ("allocated", "freed", "at")] == [
        "make_block",
        "first_free",
        "bad_free",
    ]
    assert report.lost() == {}


COMPILES = """
import ctypes
malloc = ctypes.CDLL(None).malloc
def old_friend(size): malloc(size)
def first(): old_friend(1111)
def much_later(): old_friend(2222)
print('ready', flush=True); input()
first()
for number in range(5000): exec(f'bytes({1000 + number})')
print('compiled', flush=True); input()
much_later()
print('done', flush=True); input()
"""


@pytest.mark.host
def test_python_code_that_was_forgotten_is_named_again():
    with (
        Target([sys.executable, "-c", COMPILES]) as target,
        attach(target, "--view", "heap", "--interval", "1s") as tracer,
    ):
        target.run_to("compiled")
        # Code is forgotten after ten seconds without use.
        tracer.stdout.expect(r"\| (1[6-9]|[2-5]\d)s \|")
        target.run_to("done")
        report = tracer.stop()
    assert {"old_friend", "much_later", "<module>"} <= set(names(report.stack("much_later")))


def refused(call, *arguments):
    with Tracer(*arguments, env={"LD_PRELOAD": str(REFUSING_LIBBPF), "REFUSE": call}) as tracer:
        tracer.finish()
        report = tracer.report()
    return report, [f"{warning['message']}; {warning['remedy']}" for warning in report.json["warnings"]]


@pytest.mark.host
def test_a_table_that_cannot_grow_says_why_and_does_not_ask_for_max_blocks():
    report, warnings = refused("growth", "--view", "heap", "--", *workload("crowd", 1, 1, 900_000))
    assert re.match("the table of live blocks could not grow: .*Cannot allocate memory; raise the memory", warnings[0])
    assert "were sampled" in str(report.json["processes"])
    assert "--max-blocks" not in str(report.json)


def test_a_scan_that_fails_is_not_taken_for_young_blocks():
    report, warnings = refused("scan", "--older", "1ms", "--", *SIZES)
    assert report.live("keep_big") == (100_000, 10)
    assert any(text.startswith("blocks of every age are counted, despite --older") for text in warnings)


def test_a_process_that_finds_no_room_is_counted_once(tmp_path):
    program = Path(shutil.copy(SIZES[0], tmp_path / f"lb{secrets.token_hex(6)}"))
    with Target([program, "sizes"]):
        report, warnings = refused("slot", "--comm", program.name, "--duration", "6s")
    assert report.lost() == {"events": 1}
    assert warnings[0].startswith("1 processes could not be traced: no more than 8192")
