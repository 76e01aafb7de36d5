"""The scorecard: the verdicts of every snapshot on programs that grow and programs that do not."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench import servers
from bench.table import Table
from live.cgroups import MemoryCgroup, memory_cgroup
from live.children import Child, Command
from live.harness import BUILD, LIVEBYTES, MIB, SOURCES
from live.verdicts import GROWTH, Moment, Program, at_lines, moments_of, named_line, python_shape, shape

MODES = ("launched", "attached", "serve")
INTERVAL = 0.5
INTERVALS = 40
IN_TIME = 12
# An hour of snapshots at the default interval, taken quickly.
IDLE_INTERVALS, IDLE_INTERVAL = 720, 0.2
# A snapshot cannot tell that a rise has just ended.
INTERVALS_TO_SETTLE = 3
AT_ONCE = 6
WITH_KERNEL = "heap,resident,shared,cache,kernel"
RUST = BUILD / "tests/workloads/batches"


@dataclass(frozen=True)
class Case:
    program: Program
    grows: bool
    steady: bool = True
    limit: int = 1024 * MIB


def server(name: str, culprit: str, warm_up: float) -> Program:
    return Program(name, [], culprit, warm_up)


# Each of these is run twice: leaking, and doing the same work without the leak.
TWINS = [
    *map(shape, ["blocks", "tiny_blocks", "untouched", "vector_rows", "list_rows", "burst", "reserved", "mappings"]),
    *map(shape, ["turnover", "threads", "statements", "memfds", "shared_mappings", "unread_sockets"]),
    *map(shape, ["tmpfs_file", "missing_names", "file_mappings"]),
    shape("rolling_spool", 30),
    *(shape(name, views=WITH_KERNEL) for name in ("unread_sockets", "missing_names")),
    shape("two_lines", culprit="two_lines|second_line"),
    shape("new_stacks", culprit="deeper"),
    shape("thin_lines", culprit="none"),
    shape("busy_server", warm_up=1),
    shape("slow_exit", 3),
    shape("under_sawtooth", 480),
    shape("large_steps"),
    *map(python_shape, ["buffers", "slow_exit", "small_objects", "many_objects", "replay_buffer"]),
    # One line makes the mappings that are kept, and the next their pages.
    replace(python_shape("segments"), culprit=at_lines("shapes.py", "segments", "segment_pages")),
    python_shape("database"),
    python_shape("unfinished_tasks"),
    *(python_shape(name, warm_up=1) for name in ("training", "summed_losses", "retained_graph", "input_shapes")),
    Program("batches.rs", [RUST], r"^batches::remember "),
    server("redis", "sds|[sS]tringObject", 1),
    server("postgres", "CachedPlan|copyObject|list_copy|PreparedStatement|CreateTemplateTupleDesc", 1),
    server("fastapi", at_lines("web.py", "quote", "log"), 2),
]
UNSTEADY = {"large_steps"}
USE_PYTORCH = {"training.py", "summed_losses.py", "retained_graph.py", "input_shapes.py"}
# These run into their limit.
LIMITS = {"many_objects.py": 150 * MIB, "list_rows": 48 * MIB, "memfds": 32 * MIB}
HEALTHY = [
    *(shape("sawtooth", period) for period in (510, 1030, 2000)),
    *(shape("batches", period) for period in (505, 2500)),
    *map(shape, ["log_file", "one_step", "queue_to_results", "connections", "old_segment"]),
    shape("log_file", views=WITH_KERNEL),
    shape("filling_cache", warm_up=4),
    shape("random_keys", warm_up=5),
    python_shape("cycles", leaks=False, warm_up=1),
    python_shape("bounded_cache", leaks=False),
]
CASES = [
    *(Case(twin, True, twin.name not in UNSTEADY, LIMITS.get(twin.name, Case.limit)) for twin in TWINS),
    *(Case(program, False) for program in [*TWINS, *HEALTHY]),
]


@dataclass
class Outcome:
    case: Case
    mode: str
    snapshots: int = 0
    wrong: list[str] = field(default_factory=list)  # a message for each snapshot that had one
    false_growth: list[str] = field(default_factory=list)
    intervals_to_find: int | None = None
    named: bool = False
    kept: bool = False  # it was in the last snapshot
    time_ratios: list[float] = field(default_factory=list)  # each time to the limit, over the true one


@dataclass
class Run:
    moments: list[Moment]
    ready_at: float
    leaks_at: float
    limit_at: float | None  # when it died, or would have


def watch_until_limit(case: Case, cgroup: MemoryCgroup, seconds: float) -> float | None:
    """The time of the OOM kill, or else of the one that the whole run's rate leads to."""
    began = time.time()
    used = [cgroup.unreclaimable_bytes()]
    while time.time() < began + seconds:
        time.sleep(0.05)
        used.append(cgroup.unreclaimable_bytes())
        if max(used) > case.limit * 0.8 and used[-1] < max(used) / 2:
            return time.time()
    # Of a sawtooth, the lows give the rate and the highs meet the limit.
    quarter = len(used) // 4
    rate = (min(used[-quarter:]) - min(used[quarter : 2 * quarter])) / (seconds / 2)
    return time.time() + (case.limit - max(used[-quarter:])) / rate if rate > 0 else None


def run(case: Case, mode: str, interval: float, idle_intervals: int) -> Run:
    program = case.program
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cgroup = stack.enter_context(memory_cgroup(case.limit))
        flags: Command = ["--interval", f"{interval}s", "-o", folder / "run.db"]
        flags = [*flags, "--view", program.views] if program.views else flags
        command = [*cgroup.enter, *(program.command or servers.SERVERS[program.name](folder))]
        # Traced exactly, importing PyTorch makes so many stacks that a snapshot takes longer than the interval.
        sampling = ["--sample", "256KiB"] if program.name in USE_PYTORCH else []
        launcher = [LIVEBYTES, "trace", *flags, *sampling, "--"] if mode == "launched" else []
        tracer = worker = target = stack.enter_context(Child([*launcher, *command], {"FOLDER": str(folder)}))
        if not program.command:
            worker = stack.enter_context(Child([sys.executable, servers.__file__, program.name, folder]))
        worker.stdout.expect("^ready$")
        ready_at = time.time()
        if not launcher:
            time.sleep(2)
            verb = ["trace"] if mode == "attached" else ["serve", "--listen", "127.0.0.1:0"]
            tracer = stack.enter_context(Child([LIVEBYTES, *verb, "-p", target.pid, *flags]))
            tracer.stderr.expect("^livebytes: tracing ")
        time.sleep(
            max(idle_intervals * interval, ready_at + program.warm_up + INTERVALS_TO_SETTLE * interval - time.time())
        )
        leaks_at = time.time()
        if case.grows:
            worker.send()
        limit_at = watch_until_limit(case, cgroup, INTERVALS * interval)
        worker.finish()
        with contextlib.suppress(ProcessLookupError):
            tracer.signal(signal.SIGTERM)
        tracer.wait()
        # A PostgreSQL that is killed leaves its shared memory behind.
        target.signal(signal.SIGTERM)
        target.wait()
        moments = moments_of(folder / "run.db")
    return Run(moments, ready_at, leaks_at, limit_at)


def score(case: Case, mode: str, interval: float = INTERVAL, idle_intervals: int = 4) -> Outcome:
    result = run(case, mode, interval, idle_intervals)
    outcome = Outcome(case, mode, len(result.moments))
    warm_at = result.ready_at + case.program.warm_up + INTERVALS_TO_SETTLE * interval
    intervals = 0
    for moment in result.moments:
        is_leaking = case.grows and moment.unix_seconds > result.leaks_at
        if not is_leaking and moment.unix_seconds < warm_at:
            # Whatever warms up really grows, and may be named.
            outcome.wrong += [finding["message"] for finding in moment.findings if finding["kind"] == "retention"]
            continue
        growth = [finding for finding in moment.findings if finding["kind"] in GROWTH]
        outcome.wrong += [finding["message"] for finding in moment.findings if case.program.is_wrong(finding)][:1]
        if not is_leaking:
            outcome.false_growth += [finding["message"] for finding in growth][:1]
            continue
        intervals += 1
        if growth and outcome.intervals_to_find is None:
            outcome.intervals_to_find = intervals
        outcome.named |= any(map(named_line, growth))
        outcome.kept = bool(growth) or any(finding["kind"] == "oom_kill" for finding in moment.findings)
        # In the last moments, the time that a snapshot takes is most of what is left.
        left = (result.limit_at or 0) - moment.unix_seconds
        times = {finding["time_to_limit_ns"] for finding in growth} - {None}
        outcome.time_ratios += [nanoseconds / 1e9 / left for nanoseconds in times if left > 2 * interval]
    print(describe(outcome), file=sys.stderr, flush=True)
    return outcome


def describe(outcome: Outcome) -> str:
    text = f"{outcome.case.program.name}, {'growing' if outcome.case.grows else 'healthy'}, {outcome.mode}:"
    if outcome.case.grows:
        text += f" found after {outcome.intervals_to_find}, {'named' if outcome.named else 'no line'}"
        text += "" if outcome.kept else ", not at the end"
    if outcome.time_ratios:
        text += f", time to limit {min(outcome.time_ratios):.2f} to {max(outcome.time_ratios):.2f}"
    for title, messages in (("WRONG", outcome.wrong), ("FALSE GROWTH", outcome.false_growth)):
        text += f" {title} at {len(messages)} snapshots: {messages[0]}" if messages else ""
    return text


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def in_time_row(title: str, outcomes: Sequence[Outcome]) -> list[str]:
    steady = [outcome for outcome in outcomes if outcome.case.grows and outcome.case.steady]
    found = sum((outcome.intervals_to_find or IN_TIME + 1) <= IN_TIME for outcome in steady)
    return [title, f"{found} of {len(steady)} runs", f"95%: {verdict(found >= 0.95 * len(steady))}"]


def summary(outcomes: Sequence[Outcome], after_idling: Sequence[Outcome]) -> Table:
    everything = [*outcomes, *after_idling]
    wrong = sum(len(outcome.wrong) for outcome in everything)
    false = sum(len(outcome.false_growth) for outcome in everything)
    ratios = [ratio for outcome in everything for ratio in outcome.time_ratios] or [1]
    close = sum(0.5 <= ratio <= 2 for ratio in ratios)
    times = f"{close} of {len(ratios)} snapshots ({min(ratios):.2f} to {max(ratios):.2f})"
    rows = [
        ["Innocent code named, or live memory called freed", f"{wrong} snapshots", f"0: {verdict(wrong == 0)}"],
        ["Growth on a healthy program that has warmed up", f"{false} snapshots", f"0: {verdict(false == 0)}"],
        in_time_row(f"Steady growth found within {IN_TIME} intervals", outcomes),
        in_time_row(f"The same after {IDLE_INTERVALS} idle intervals", after_idling),
        ["Time to the limit within a factor of 2", times, f"all: {verdict(close == len(ratios))}"],
    ]
    for mode in MODES:
        growing = [outcome for outcome in outcomes if outcome.case.grows and outcome.mode == mode]
        found = sum(outcome.intervals_to_find is not None for outcome in growing)
        named = sum(outcome.named for outcome in growing)
        rows.append([f"Found at all, and with a line, {mode}", f"{found} and {named} of {len(growing)}", ""])
    growing_cases = len({outcome.case.program.name for outcome in outcomes if outcome.case.grows})
    healthy_cases = len({outcome.case.program.name for outcome in outcomes if not outcome.case.grows})
    snapshots = sum(outcome.snapshots for outcome in everything)
    title = f"Verdicts on {growing_cases} growing and {healthy_cases} healthy programs ({snapshots} snapshots)"
    return Table(title, ["Measure", "Result", "Target"], rows)


def measure() -> Table:
    """LIVEBYTES_CASES is a pattern that picks runs by their description, such as `redis, healthy`."""
    subprocess.run(["rustc", "-O", "-g", "-o", RUST, SOURCES / "batches.rs"], check=True)
    pattern = os.environ.get("LIVEBYTES_CASES", "")

    def is_picked(case: Case, mode: str) -> bool:
        return bool(re.search(pattern, f"{case.program.name}, {'growing' if case.grows else 'healthy'}, {mode}"))

    def score_after_idling(case: Case) -> Outcome:
        return replace(score(case, "serve", IDLE_INTERVAL, IDLE_INTERVALS), mode="idle")

    runs = [(case, mode) for mode in MODES for case in CASES if is_picked(case, mode)]
    idlers = [case for case in CASES if case.grows and case.steady and is_picked(case, "idle")]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = list(pool.map(lambda pair: score(*pair), runs))
    with ThreadPoolExecutor(2 * AT_ONCE) as pool:
        return summary(outcomes, list(pool.map(score_after_idling, idlers)))
