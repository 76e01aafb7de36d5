"""Why a process ended, and the misuse of the heap that led to it."""

import os
import re
import signal
import subprocess
import sys

import pytest

from live.cgroups import memory_cgroup
from live.children import Child, eventually
from live.harness import LIVEBYTES, MIB, Target, Tracer, attach, launch, run, workload
from live.pythons import SCRIPTS, TORCH_PYTHONS
from live.report import names
from live.serving import serve
from live.test_runtimes import CUDA, PRELUDE
from live.test_stock_programs import PROGRAMS

MISUSE = {"double_free", "invalid_free", "mismatched_free", "write_after_free", "fatal_signal"}


def misuse(scenario, *flags, dies_by=0):
    report = launch(workload("misuse", *scenario.split()), *flags, status=128 + dies_by if dies_by else 0)
    return {finding["kind"]: finding for finding in report.json["findings"]}


def functions(finding, part):
    return [frame["function"] for frame in finding["stacks"][part]]


def accusations(report):
    return [finding["message"] for finding in report.json["findings"] if finding["kind"] in MISUSE]


@pytest.mark.core
def test_a_stale_write_in_a_server_is_traced_to_its_block_and_so_is_the_crash():
    found = misuse("server 1", "--check", dies_by=signal.SIGSEGV)
    assert set(found) == {"write_after_free", "fatal_signal"}
    stale, crash = found["write_after_free"], found["fatal_signal"]
    assert functions(stale, "allocated")[:2] == ["make_block", "worker"]
    assert functions(stale, "freed")[:2] == ["first_free", "worker"]
    assert {"malloc", "serve_request"} <= set(functions(crash, "at"))
    assert stale["moments"]["freed"]["tid"] == crash["moments"]["at"]["tid"]


def test_a_double_free_has_three_stacks_in_order_of_time():
    found = misuse("double_free", "--check", dies_by=signal.SIGABRT)
    assert set(found) == {"double_free", "fatal_signal"}
    parts = ["allocated", "freed", "at"]
    assert [functions(found["double_free"], part)[0] for part in parts] == ["make_block", "first_free", "bad_free"]
    times = [found["double_free"]["moments"][part]["time_seconds"] for part in parts]
    assert times == sorted(times)


def test_a_free_of_an_interior_pointer_is_known_even_after_an_attach():
    with Target(workload("misuse", "interior_free")) as target, attach(target, "--check") as tracer:
        target.finish()
        finding = tracer.report().json["findings"][0]
    assert finding["kind"] == "invalid_free"
    assert "48 B into a live block of 1000 B" in finding["message"]
    assert (functions(finding, "at")[0], functions(finding, "allocated")[0]) == ("bad_free", "make_block")


def test_a_faulting_address_in_a_freed_block_is_explained():
    crash = misuse("unmapped", "--check", dies_by=signal.SIGSEGV)["fatal_signal"]
    assert "64 B into a freed block of 4.00 MiB" in crash["message"]
    assert [functions(crash, part)[0] for part in ("at", "allocated", "freed")] == [
        "write_to",
        "make_block",
        "first_free",
    ]


def test_an_abort_and_a_failed_allocation_need_no_flag():
    crash = misuse("aborts", dies_by=signal.SIGABRT)["fatal_signal"]
    assert crash["message"] == "killed by SIGABRT, which it raised itself"
    assert "aborts" in functions(crash, "at")
    failure = misuse("too_much")["failed_allocation"]
    assert (failure["bytes"], functions(failure, "at")[0]) == (1 << 60, "make_block")


def test_the_terminal_shows_an_abort_from_the_programs_own_call():
    shown = run(workload("misuse", "double_free"), status=128 + signal.SIGABRT).stderr
    assert re.search(r"^fatal_signal: .*\n.*\n +c?free .*\n +bad_free ", shown, re.MULTILINE), shown


@pytest.mark.parametrize("scenario", ["survives", "server 0"])
def test_a_handled_signal_and_a_sound_server_are_no_findings(scenario):
    assert misuse(scenario, "--check") == {}


@pytest.mark.host
def test_a_closed_pipe_is_named_as_the_cause():
    (finding,) = launch(["sh", "-c", "yes | true"]).json["findings"]
    assert finding["message"] == "killed by SIGPIPE, as it wrote to a closed pipe or socket"


def test_a_kill_names_its_sender():
    with Target(workload("misuse", "aborts")) as target, attach(target) as tracer:
        target.signal(signal.SIGKILL)
        (finding,) = tracer.report().json["findings"]
    assert f"(pid {os.getpid()}, uid 0)" in finding["message"]
    assert finding["code"] == signal.SIGKILL


@pytest.mark.host
def test_a_crash_in_python_has_its_python_line_though_faulthandler_raises_it_again():
    script = "import ctypes\ndef read_null():\n    ctypes.string_at(16)\nread_null()"
    report = launch([sys.executable, "-X", "faulthandler", "-c", script], status=128 + signal.SIGSEGV)
    (crash,) = report.json["findings"]
    assert "at address 0x10" in crash["message"]
    assert "read_null" in functions(crash, "at")


@pytest.mark.host
@pytest.mark.parametrize(
    ("library", "calls"),
    [
        (CUDA, "cuMemHostAlloc(out, size, 0); cuMemFree_v2(block)"),
        (CUDA, "libc = CDLL(None); libc.malloc.restype = c_void_p; cuMemFree_v2(c_void_p(libc.malloc(64)))"),
        ("libmimalloc.so.2", "mi_malloc.restype = c_void_p; CDLL(None).free(c_void_p(mi_malloc(64))); os._exit(0)"),
    ],
)
def test_a_free_by_the_wrong_allocator_is_mismatched(library, calls):
    path = next(iter(workload("")[0].rglob(library)), library)
    with Tracer("--check", "--", sys.executable, "-c", "import os" + PRELUDE, path, calls) as tracer:
        # What the wrong allocator then does is anyone's guess.
        report = tracer.report(tracer.finish())
    assert report.json["findings"][0]["kind"] == "mismatched_free"


@pytest.mark.core
def test_an_oom_kill_names_the_limit_with_the_leak_on_top():
    with memory_cgroup(32 * MIB) as cgroup:
        report = launch([*cgroup.enter, *workload("misuse", "leaks_for_ever")], status=128 + signal.SIGKILL)
    finding = report.json["findings"][0]
    assert (finding["kind"], finding["bytes"]) == ("oom_kill", 32 * MIB)
    assert "leaks_for_ever" in functions(finding, "largest") and "leaks_for_ever" in functions(finding, "grew")
    (account,) = [account for account in report.json["cgroups"] if account["path"] == report.process["cgroup"]]
    assert account["path"].endswith(cgroup.folder.name) and account["limit_bytes"] == 32 * MIB
    assert sum(account["parts"].values()) == account["usage_bytes"]
    assert report.process["exit"] == {"code": None, "signal": 9, "oom_killed": True}
    for view in ("heap", "resident"):
        top = report.stacks(view=view)[0]
        assert "leaks_for_ever" in names(top) and top["live_bytes"] > 24 * MIB


@pytest.mark.host
def test_serve_dumps_near_a_limit_and_at_a_crash_and_keeps_only_so_many(tmp_path):
    def dumps():
        return sorted(path.name.rsplit("-", 1)[1] for path in tmp_path.glob("livebytes-dump-*"))

    script = "print('ready', flush=True); input(); kept = b'x' * (116 << 20); input(); kept *= 2"
    with (
        memory_cgroup(128 * MIB) as cgroup,
        Target([*cgroup.enter, sys.executable, "-c", script]) as target,
        serve("-p", target.pid, "--dump-dir", tmp_path, "--max-dumps", 1) as server,
    ):
        assert server.metrics().values("livebytes_oom_kills_total") == [0]
        target.send()
        eventually(dumps, ["near_limit.db", "near_limit.pb.gz"].__eq__)
        target.send()
        assert target.wait() == -signal.SIGKILL
        eventually(dumps, ["oom_kill.db", "oom_kill.pb.gz"].__eq__)
        metrics = server.wait_for("livebytes_oom_kills_total", 1)
        assert [metrics.values(f"livebytes_{name}_total") for name in ("oom_kills", "crashes")] == [[1], [0]]
    with Child([LIVEBYTES, "report", *tmp_path.glob("*.db")]) as report:
        assert "its cgroup's limit is 128 MiB" in report.stdout.text()


THREADS = """
import json, threading
for _ in range(20):
    threading.Thread(target=json.dumps, args=([['x' * 900] * 99],)).start()
"""


@pytest.mark.host
@pytest.mark.parametrize(
    ("name", "arguments", "status"),
    [(name, *PROGRAMS[name]) for name in ("sqlite3", "perl")] + [(sys.executable, ["-c", THREADS], 0)],
    ids=["sqlite3", "perl", "python"],
)
def test_a_launched_stock_program_is_accused_of_nothing(name, arguments, status):
    report = launch([name, *arguments], "--check", status=status)
    assert report.process["probed_calls"] > 1000
    assert accusations(report) == []


@pytest.mark.host
@pytest.mark.parametrize("python", TORCH_PYTHONS)
def test_a_training_loop_attached_mid_run_is_accused_of_nothing(python):
    with Target([python, SCRIPTS / "train.py", 1]) as target:
        target.send("train 100000")
        with attach(target, "--check", "--duration", "3s") as tracer:
            report = tracer.report()
    assert max(process["steps"] for process in report.json["processes"]) > 0
    assert accusations(report) == []


@pytest.mark.host
def test_redis_attached_mid_run_is_accused_of_nothing(tool, tmp_path):
    server, socket = tmp_path / "redis-server", tmp_path / "socket"
    server.symlink_to(tool("redis-check-rdb"))
    load = [tool("redis-benchmark"), "-s", socket, "-q", "-t", "set,lpush,lpop,hset", "-n", "5000", "-r", "999"]
    with Child([server, "--port", 0, "--unixsocket", socket, "--save", "", "--dir", tmp_path]) as redis:
        redis.stdout.expect("(?i)ready to accept")
        with Child([*load, "-l"]), attach(redis, "--check") as tracer:
            subprocess.run(load, check=True, capture_output=True)
            report = tracer.stop()
    assert report.process["probed_calls"] > 10_000
    assert accusations(report) == []
