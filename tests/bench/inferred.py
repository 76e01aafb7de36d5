"""The inferred view of busy servers under `serve`, beside an exact trace of a twin from its start."""

import contextlib
import os
import queue
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench import servers
from bench.subjects import cpu_seconds
from bench.table import Table
from live.children import Child, Command, eventually
from live.harness import MIB, Tracer, workload
from live.report import Json, Report, names
from live.serving import serve

WARM_UP, SECONDS, SECONDS_TO_NAME = 30, 120, 90
# What a server prints after each second's work.
A_SECOND = "^second "


@dataclass
class Busy:
    pid: int
    child: Child
    clock: Child  # it prints a line for each second's work

    def work_for(self, seconds: int) -> None:
        for _ in range(seconds):
            self.clock.stdout.expect(A_SECOND)


@dataclass
class Server:
    # Takes what starts its command, and whether it leaks.
    start: Callable[[Callable[[Command], Child], bool], contextlib.AbstractContextManager[Busy]]
    leak: str  # matches a function in each stack that leaks


def program(command: Callable[[bool], Command], leak: str) -> Server:
    @contextlib.contextmanager
    def start(run: Callable[[Command], Child], leaks: bool) -> Iterator[Busy]:
        with run(command(leaks)) as child:
            child.send()
            busy = Busy(child.pid, child, child)
            busy.work_for(1)
            if isinstance(child, Tracer):
                busy.pid = int("".join(path.read_text() for path in Path(f"/proc/{child.pid}/task").glob("*/children")))
            yield busy

    return Server(start, leak)


def scenario(name: str, leak: str, *prefix: str) -> Server:
    return program(lambda leaks: [*prefix, *workload("busy", name, int(leaks))], leak)


def real_server(name: str, leak: str) -> Server:
    @contextlib.contextmanager
    def start(run: Callable[[Command], Child], leaks: bool) -> Iterator[Busy]:
        with (
            tempfile.TemporaryDirectory() as folder,
            run(servers.SERVERS[name](Path(folder))) as child,
            Child([sys.executable, "-B", "-m", "bench.loads", name, folder, int(leaks)]) as client,
        ):
            busy = Busy(int(client.stdout.expect(r"^pid (\d+)")[1]), child, client)
            busy.work_for(1)
            yield busy
            # A PostgreSQL that is killed leaves its shared memory behind.
            client.signal(signal.SIGKILL)
            child.signal(signal.SIGTERM)
            child.wait()

    return Server(start, leak)


SERVERS = {
    "Plain blocks": scenario("plain", "make_audit|make_dropped"),
    "Threaded C++": scenario("threaded", "open_session"),
    "Redis": real_server("redis", "hsetCommand"),
    # A cursor also keeps a context that the executor has freed for reuse, so the executor must allocate another.
    "PostgreSQL": real_server("postgres", "PerformCursorOpen|PortalCreateHoldStore|ExecAssignExprContext"),
    "Plain blocks, all alike": scenario("alike", "make_audit|make_dropped"),
    "Plain blocks, tcmalloc": scenario(
        "plain", "make_audit|make_dropped", "env", "LD_PRELOAD=libtcmalloc_minimal.so.4"
    ),
}


@dataclass
class Watch:
    """What `serve` said, and cost."""

    last: Json = field(default_factory=dict)
    seconds_of_work: int = 0  # by the last census
    first_named: float | None = None
    others: set[str] = field(default_factory=set)  # findings on anything but the leak
    tracer_share: float = 0
    own_cpu: float = 0  # the seconds that the server would have used untraced
    added_cpu: float = 0
    noise: float = 0  # one untraced twin against the other


def is_of(pattern: str, frames: list[Json]) -> bool:
    return any(re.search(pattern, frame["function"] or "") for frame in frames)


def named_growth(snapshot: Json) -> list[Json]:
    return [each for each in snapshot["findings"] if each["kind"] == "growth" and "allocated" in each["stacks"]]


def watch(busy: Busy, leak: str | None) -> Watch:
    seen = Watch()
    with serve("-p", busy.pid, "--interval", "5s") as tracer:
        began, cpu_at_start = time.monotonic(), cpu_seconds(tracer.child.pid)
        while (seconds := time.monotonic() - began) < SECONDS:
            time.sleep(2.5)
            seen.last = tracer.snapshot()
            for finding in seen.last["findings"]:
                frames = finding["stacks"].get("allocated")
                if not leak or (frames and not is_of(leak, frames)):
                    seen.others.add(re.sub(r"\d[\d.,]*", "N", finding["message"]))
                elif frames and finding["kind"] == "growth":
                    seen.first_named = seen.first_named or time.monotonic() - began
        (used,) = tracer.metrics().values("livebytes_tracer_cpu_seconds_total")
    seen.tracer_share = (used - cpu_at_start) / seconds
    age = seconds - seen.last["elapsed_seconds"] + seen.last["processes"][0]["census_age_seconds"]
    seen.seconds_of_work = round(sum(bool(re.match(A_SECOND, line)) for line in busy.clock.stdout.lines) - age)
    return seen


def watch_leaking(server: Server, cpu: int) -> Watch:
    """Two untraced twins share its CPU, so that a machine's drift slows all alike. Untraced, the three can differ by
    several percent, so that is measured before and after."""
    with contextlib.ExitStack() as stack:
        twins = [
            stack.enter_context(server.start(lambda command: Child(["taskset", "-c", cpu, *command]), True))
            for _ in range(3)
        ]

        def read_cpu() -> list[float]:
            return [cpu_seconds(twin.pid) for twin in twins]

        readings = [read_cpu()]
        time.sleep(WARM_UP)
        readings.append(read_cpu())
        seen = watch(twins[0], server.leak)
        readings.append(read_cpu())
        time.sleep(WARM_UP)
        readings.append(read_cpu())
    during = [end - start for _, start, end, _ in zip(*readings, strict=True)]
    around = [last - first - (end - start) for first, start, end, last in zip(*readings, strict=True)]
    traced, second, third = (seconds / untraced for seconds, untraced in zip(during, around, strict=True))
    seen.own_cpu = around[0] * (second + third) / 2
    seen.added_cpu = around[0] * traced - seen.own_cpu
    seen.noise = abs(second / third - 1)
    return seen


def watch_healthy(server: Server) -> Watch:
    with server.start(Child, False) as busy:
        busy.work_for(WARM_UP)
        return watch(busy, None)


def exact_stacks(server: Server, seconds: int) -> list[Json]:
    with server.start(lambda command: Tracer("--view", "heap", "--interval", "1h", "--", *command), True) as twin:
        twin.work_for(seconds - 1)
        assert isinstance(twin.child, Tracer)
        twin.child.signal(signal.SIGTERM)
        # PostgreSQL ends only after its client.
        eventually(twin.child.output.exists, bool)
        return Report(twin.child.output).stacks(pid=twin.pid)


def stack_name(stack: Json) -> tuple[object, ...]:
    """By its functions, as a cache is often filled from another line of the loop that then feeds it."""
    return tuple(name or frame["address"] for name, frame in zip(names(stack), stack["frames"], strict=True))


def shares(inferred: list[Json], exact: list[Json]) -> tuple[float, float]:
    """Of the heap, on the right stack and on a wrong one. Blocks are compared, as only one side rounds sizes."""
    true_blocks, blocks, sizes = Counter[object](), Counter[object](), Counter[object]()
    for stack in exact:
        true_blocks[stack_name(stack)] += stack["live_count"]
    for stack in (each for each in inferred if each["observed_blocks"]):
        blocks[stack_name(stack)] += stack["live_count"]
        sizes[stack_name(stack)] += stack["live_bytes"]
    right = sum(size * min(true_blocks[name] / max(blocks[name], 1), 1) for name, size in sizes.items())
    total = max(sum(stack["live_bytes"] for stack in inferred), sum(stack["live_bytes"] for stack in exact))
    return right / total, (sizes.total() - right) / total


def row_of(name: str, seen: Watch, healthy: Watch, exact: list[Json]) -> list[str]:
    leak = SERVERS[name].leak
    right, wrong = shares([stack for stack in seen.last["stacks"] if stack["view"] == "inferred"], exact)
    true_rate = sum(stack["live_bytes"] for stack in exact if is_of(leak, stack["frames"])) / seen.seconds_of_work
    rate = sum(each["bytes_per_second"] for each in named_growth(seen.last) if is_of(leak, each["stacks"]["allocated"]))
    for message in seen.others | healthy.others:
        print(f"{name}: {message}", file=sys.stderr)
    return [
        name,
        f"{sum(stack['live_bytes'] for stack in exact) / MIB:.0f}",
        f"{100 * seen.own_cpu / SECONDS:.0f}",
        f"{100 * right:.0f}",
        f"{100 * wrong:.1f}",
        f"{seen.first_named:.0f}" if seen.first_named else "not named",
        f"{len(seen.others)}, {len(healthy.others)}",
        f"{rate / true_rate:.2f}" if rate else "",
        f"{100 * seen.added_cpu / max(seen.own_cpu, SECONDS / 10):.1f}",
        f"{100 * seen.added_cpu / seen.own_cpu:.1f}",
        f"{100 * seen.noise:.1f}",
        f"{100 * seen.tracer_share:.1f}",
    ]


def measure() -> Table:
    """LIVEBYTES_CASES is a pattern that picks servers by their name."""
    picked = {name: each for name, each in SERVERS.items() if re.search(os.environ.get("LIVEBYTES_CASES", ""), name)}
    cpus = queue.SimpleQueue[int]()
    for cpu in os.sched_getaffinity(0):
        cpus.put(cpu)

    def on_a_free_cpu(server: Server) -> Watch:
        cpu = cpus.get()
        try:
            return watch_leaking(server, cpu)
        finally:
            cpus.put(cpu)

    with ThreadPoolExecutor(len(picked)) as pool:
        leaking = list(pool.map(on_a_free_cpu, picked.values()))
        healthy = list(pool.map(watch_healthy, picked.values()))
    with ThreadPoolExecutor(cpus.qsize() + 1) as pool:
        exact = list(pool.map(exact_stacks, picked.values(), (seen.seconds_of_work for seen in leaking)))
    rows = list(map(row_of, picked, leaking, healthy, exact))
    columns = {
        "Server": "**Target**",
        "Heap, MiB": "",
        "Busy, % of a core": "",
        "On the right stack, %": "80",
        "On a wrong one, %": "under 10",
        "Seconds to name the leak": str(SECONDS_TO_NAME),
        "Other findings: on it, on a healthy twin": "0, 0",
        "Its rate, against the true one": "0.75 to 1.25",
        "Slowdown, %": "2",
        "The same by CPU time alone, %": "",
        "Between the untraced twins, %": "",
        "livebytes, % of a core": "5",
    }
    return Table(
        f"The inferred view, {SECONDS} s after attaching serve", list(columns), [list(columns.values()), *rows]
    )
