"""Verdicts: what grows is named, and what only seems to grow is not. Both get the same number of intervals."""

import contextlib
import subprocess
import time

import pytest

from live.cgroups import memory_cgroup
from live.children import eventually
from live.harness import MIB, Target, Tracer, attach, launch, workload
from live.pythons import PYTHONS, SCRIPTS, TORCH_PYTHONS, ask, installation, script_line
from live.report import names, warnings
from live.serving import serve
from live.verdicts import moments_of, named_line, python_shape, shape

INTERVAL = "400ms"
INTERVALS = 16


def wait_for_reports(stream, count=INTERVALS):
    stream.skip()
    for _ in range(count):
        stream.expect("calls/s")


def findings(report, pid=None):
    return [finding for finding in report.json["findings"] if pid in (None, finding["pid"])]


def gist(finding):
    return finding["kind"], finding["basis"], finding["part"]


def side_by_side(programs, recording):
    """Attaches to two copies of each, one of which leaks. Returns the last verdicts on how those grow."""
    with contextlib.ExitStack() as stack:
        pairs = [[stack.enter_context(Target(program.command)) for _ in range(2)] for program in programs]
        time.sleep(2)
        with attach([target for pair in pairs for target in pair], "--interval", INTERVAL, "-o", recording) as tracer:
            for leaking, _ in pairs:
                leaking.send()
            wait_for_reports(tracer.stdout)
            report = tracer.stop()
    every_finding = [finding for moment in moments_of(recording) for finding in moment.findings]
    leakers = {leaking.pid: program for program, (leaking, _) in zip(programs, pairs, strict=True)}
    for finding in every_finding:
        assert finding["pid"] in leakers and not leakers[finding["pid"]].is_wrong(finding), finding["message"]
    # Some also lose what they leak, which test_reach.py is about.
    return {
        program.name: [finding for finding in findings(report, pid) if finding["kind"] != "unreachable"]
        for pid, program in leakers.items()
    }


@pytest.mark.host
def test_native_leaks_are_named_and_their_healthy_twins_never(tmp_path):
    expected = {
        "blocks": ("growth", "measured", "anonymous"),
        "new_stacks": ("growth", "measured", "anonymous"),
        "statements": ("growth", "measured", "anonymous"),
        "turnover": ("growth", "inferred", "anonymous"),
        "reserved": ("growth", "inferred", "anonymous"),
        "threads": ("growth", "measured", "address_space"),
        "shared_mappings": ("growth", "inferred", "shared"),
        "file_mappings": ("growth", "measured", "mappings"),
        "thin_lines": ("growth", "unattributed", "anonymous"),
    }
    programs = [shape(name, culprit="deeper" if name == "new_stacks" else "") for name in expected]
    found = side_by_side(programs, tmp_path / "run.db")
    # One line makes its mappings, and the next touches their pages.
    assert [gist(finding) for finding in found["shared_mappings"][1:]] == [expected["file_mappings"]]
    del found["shared_mappings"][1:]
    assert {name: list(map(gist, found[name])) for name in found} == {name: [expected[name]] for name in expected}
    assert found["blocks"][0]["bytes_per_second"] == pytest.approx(20 * 1024 * 100, rel=0.25)
    assert "through sqlite3_prepare_v2" in found["statements"][0]["message"]
    assert found["threads"][0]["cause"] == "unjoined_threads"
    assert all("that vm.max_map_count allows" in found[name][0]["message"] for name in ("threads", "file_mappings"))


@pytest.mark.host
def test_python_leaks_are_named_unless_they_are_small_objects(tmp_path):
    found = side_by_side(list(map(python_shape, ["buffers", "replay_buffer", "small_objects"])), tmp_path / "run.db")
    assert [[finding["basis"] for finding in each] for each in found.values()] == [
        ["measured"],
        ["inferred"],
        ["unattributed"],
    ]
    assert "--view python" in found["small_objects.py"][0]["message"]


@pytest.mark.host
@pytest.mark.parametrize(
    ("name", "cause"), [("training", None), ("summed_losses", None), ("input_shapes", "onednn_primitive_cache")]
)
def test_a_pytorch_leak_is_named_and_activations_are_not_blamed(name, cause, tmp_path):
    ((finding, *rest),) = side_by_side([python_shape(name)], tmp_path / "run.db").values()
    assert named_line(finding) and finding["cause"] == cause
    # glibc cannot use the gaps between the leaked tensors.
    assert [other["basis"] for other in rest] in ([], ["unattributed"])
    if name == "training":
        assert finding["bytes_per_step"] == pytest.approx(256 * 64 * 4, rel=0.25)


@pytest.mark.host
def test_look_alikes_get_no_finding_at_any_snapshot(tmp_path):
    shapes = [("sawtooth", 410), ("sawtooth", 830), ("batches", 405), ("queue_to_results", 0), ("old_segment", 0)]
    script = " ".join(f"sleep 60 | $0 {name} {number} &" for name, number in shapes) + " wait"
    flags = ("--interval", INTERVAL, "-o", tmp_path / "run.db")
    with Tracer(*flags, "--", "sh", "-c", script, *workload("shapes")) as tracer:
        wait_for_reports(tracer.stderr)
        moments = moments_of(tmp_path / "run.db")
    assert len(moments) > INTERVALS / 2
    assert [finding["message"] for moment in moments for finding in moment.findings] == []


@pytest.mark.host
@pytest.mark.parametrize("program", [shape("slow_exit", 3), python_shape("slow_exit")], ids=["native", "python"])
@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_outlasts_a_slow_shutdown(program, leaks):
    with Tracer("--interval", "200ms", "--fail-on", "growth", "--", *program.command) as tracer:
        tracer.stdout.expect("^ready$")
        if leaks:
            tracer.send()
        wait_for_reports(tracer.stderr)
        assert tracer.finish() == (3 if leaks else 0)


@pytest.mark.host
def test_a_cgroup_tells_which_part_grows_and_when_it_will_be_full():
    parts = {"memfds": ["shared"], "unread_sockets": ["kernel"], "blocks": ["anonymous"], "log_file": []}
    with contextlib.ExitStack() as stack:
        cgroups = {name: stack.enter_context(memory_cgroup(200 * MIB)) for name in parts}
        targets = [stack.enter_context(Target([*cgroups[name].enter, *shape(name).command])) for name in parts]
        pids = ",".join(str(target.pid) for target in targets)
        server = stack.enter_context(serve("-p", pids, "--interval", INTERVAL))
        for target in targets:
            target.send()
        began = server.snapshot()["elapsed_seconds"]
        while (snapshot := server.snapshot())["elapsed_seconds"] < began + INTERVALS * 0.4:
            time.sleep(0.1)
        metrics = server.metrics()
    for name, cgroup in cgroups.items():
        (account,) = [account for account in snapshot["cgroups"] if account["path"].endswith(cgroup.folder.name)]
        found = [finding for finding in snapshot["findings"] if finding.get("cgroup") == account["path"]]
        assert [(finding["kind"], finding["part"]) for finding in found] == [
            ("cgroup_growth", part) for part in parts[name]
        ]
        assert all(50 < finding["seconds_to_limit"] < 200 for finding in found)
        assert metrics.values(
            "livebytes_cgroup_charged_bytes", cgroup=account["path"], part=(parts[name] or ["cache"])[0]
        ) > [4 * MIB]
    assert metrics.values("livebytes_finding", kind="growth", comm="shapes", site="blocks < main") == [1]


OUTSIDE_RSS = {
    "tmpfs_file": "shared",
    "rolling_spool": "shared",
    "memfds": "shared",
    "shared_mappings": "shared",
    "unread_sockets": "kernel",
    "missing_names": "kernel",
    "file_mappings": "mappings",
    "threads": "address_space",
    "log_file": None,
}
IN_GUESTS = [pytest.param(name, marks=pytest.mark.guest) for name in OUTSIDE_RSS]


@pytest.mark.parametrize("name", [pytest.param("", marks=pytest.mark.host, id="all"), *IN_GUESTS])
def test_growth_outside_the_rss_is_given_to_its_line_and_no_twin_is_blamed(name, disk):
    """A guest is too slow for all at once."""
    chosen = [name] if name else list(OUTSIDE_RSS)
    with contextlib.ExitStack() as stack:

        def start(each):
            command = [*stack.enter_context(memory_cgroup(400 * MIB)).enter, *shape(each, 20).command]
            return stack.enter_context(Target(command, {"FOLDER": str(disk)}))

        pairs = {each: [start(each), start(each)] for each in chosen}
        pids = ",".join(str(target.pid) for pair in pairs.values() for target in pair)
        flags = ("--view", "resident,shared,cache,kernel,mappings", "--max-overhead", "20%", "-o", disk / "run.db")
        server = stack.enter_context(serve("-p", pids, "--interval", "1s" if name else INTERVAL, *flags))
        for leaking, _ in pairs.values():
            leaking.send()
        for _ in range(INTERVALS + 4):
            seen = server.snapshot()["elapsed_seconds"]
            last = eventually(server.snapshot, lambda later, seen=seen: later["elapsed_seconds"] > seen)
        moments = moments_of(disk / "run.db")
    leakers = {pair[0].pid: each for each, pair in pairs.items() if OUTSIDE_RSS[each]}
    for finding in (finding for moment in moments for finding in moment.findings if finding["pid"]):
        assert finding["pid"] in leakers and not shape(leakers[finding["pid"]]).is_wrong(finding), finding["message"]
    named = {(leakers[found["pid"]], found["part"]) for found in last["findings"] if found["pid"] and found["stacks"]}
    assert named >= {(each, OUTSIDE_RSS[each]) for each in leakers.values()}, "\n".join(
        [found["message"] for found in last["findings"]]
        + [f"{row['pid']} {row['view']} {row['live_bytes']} {names(row)}" for row in last["stacks"][:12]]
        + [warnings(each) for each in (last, *last["processes"])]
    )


@pytest.mark.host
def test_mappings_that_are_too_many_to_count_at_every_snapshot_get_their_line():
    program = shape("file_mappings", 40_000)
    with (
        Target(program.command) as target,
        serve("-p", target.pid, "--view", "mappings", "--interval", "200ms") as server,
    ):
        target.send()
        old = eventually(server.snapshot, lambda now: any(each["mappings_as_of_seconds"] for each in now["processes"]))
        (finding,) = eventually(server.snapshot, lambda now: now["findings"])["findings"]
    assert old["processes"][0]["mappings_as_of_seconds"] < old["elapsed_seconds"]
    assert gist(finding) == ("growth", "measured", "mappings") and not program.is_wrong(finding)


@pytest.mark.host
def test_a_trace_that_is_too_short_says_so():
    with Tracer("--fail-on", "growth", "--", *workload("quick")) as tracer:
        assert tracer.report(tracer.finish()).json["too_short_to_judge"]
        assert "--fail-on could find no growth: the trace is too short" in tracer.stderr.text()


@pytest.mark.host
def test_arenas_that_keep_freed_memory_are_retention_and_the_account_adds_up():
    with Tracer("--interval", "100ms", "--", *workload("growth", "arenas")) as tracer:
        tracer.send()
        tracer.stdout.expect("^freed$")
        wait_for_reports(tracer.stderr)
        report = tracer.report(tracer.finish())
    (finding,) = findings(report)
    assert (finding["kind"], finding["stacks"], finding["cause"]) == ("retention", {}, "glibc_arenas")
    account = report.process["rss_account"]
    assert sum(account.values()) == report.process["rss_bytes"]
    assert account["held_by_allocator"] == pytest.approx(6 * 2000 * 8192, rel=0.15)


@pytest.mark.host
@pytest.mark.parametrize("deletes", [True, False])
def test_redis_after_deleting_every_second_key_is_retention(deletes, tool, tmp_path):
    server, socket = tmp_path / "redis-server", tmp_path / "socket"
    server.symlink_to(tool("redis-check-rdb"))

    def ask_redis(*words):
        subprocess.run([tool("redis-cli"), "-s", socket, *words], check=True, capture_output=True)

    def for_keys(step, command):
        ask_redis("eval", f"for i = 1, 40000, {step} do redis.call({command}) end", "0")

    flags = ["--port", 0, "--unixsocket", socket, "--save", "", "--dir", tmp_path]
    with Tracer("--interval", "200ms", "--", server, *flags) as tracer:
        tracer.stdout.expect("(?i)ready to accept")
        for_keys(1, "'set', i, string.rep('x', 1500)")
        for_keys(2, "'del', i" if deletes else "'get', i")
        wait_for_reports(tracer.stderr)
        ask_redis("shutdown")
        assert [finding["kind"] for finding in findings(tracer.report())] == ["retention"] * deletes


@pytest.mark.host
@pytest.mark.parametrize("python", PYTHONS, ids=installation)
@pytest.mark.parametrize("freeze", [[], ["freeze"]], ids=["plain", "frozen"])
def test_pages_that_the_collector_copies_are_blamed_on_no_line(python, freeze):
    found = findings(launch([python, SCRIPTS / "forks.py", *freeze], "--view", "resident"))
    assert [finding["cause"] for finding in found] == ([] if freeze else ["collector_after_fork"])
    assert all("gc.freeze()" in finding["message"] and "forks.py" not in finding["message"] for finding in found)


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
