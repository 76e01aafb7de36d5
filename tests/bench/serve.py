"""What `serve` costs with its defaults: to its targets, to other processes, and by itself."""

import contextlib
import itertools
import json
import math
import os
import re
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench.memory import MIB, map_bytes, process_bytes
from bench.subjects import ALIKE, SUBJECTS, cpu_seconds
from bench.table import Table, against, ratios, spread
from live.children import Child
from live.harness import LIVEBYTES, Target, workload

SECONDS = 60
SECONDS_TO_NAME = 120
IDLE_PROCESSES = 200
ROUNDS = 5
REQUESTS = 20_000


@contextlib.contextmanager
def serving(pid: int) -> Iterator[tuple[Child, Callable[[str], str]]]:
    with Child([LIVEBYTES, "serve", "-p", pid, "--listen", "127.0.0.1:0"]) as server:
        url = server.stderr.expect(r"listening on (\S+)/metrics")[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        yield server, lambda path: str(opener.open(url + path).read().decode())


def compare(name: str, cpu: int) -> list[str]:
    """Twins share one CPU at the same time, so that a machine's drift slows both alike. Untraced, they can differ by
    over a percent, so that is measured first."""
    start = SUBJECTS[name].start
    with start(cpu, ()) as traced, start(cpu, ()) as plain, ThreadPoolExecutor() as pool:

        def ratio(seconds: float) -> float:
            runs = [pool.submit(twin.work, seconds) for twin in (traced, plain)]
            return runs[1].result() / runs[0].result()

        untraced = ratio(SECONDS / 2)
        with serving(traced.pid):
            percent = 100 * (ratio(SECONDS) / untraced - 1)
    return [name, f"{percent:.1f}%", against(percent, 2)]


def measure_targets() -> Table:
    cpus = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor() as pool:
        shares = [list(SUBJECTS)[index :: len(cpus)] for index in range(len(cpus))]
        lanes = pool.map(lambda cpu, names: [compare(name, cpu) for name in names], cpus, shares)
        rows = [row for lane in lanes for row in lane]
    return Table(f"Under serve, beside an untraced twin ({SECONDS} s each)", ["Program", "Slowdown", "Target"], rows)


def time_to_name(name: str, cpu: int) -> list[str]:
    leak = SUBJECTS[name].leak
    with SUBJECTS[name].start(cpu, ()) as running, serving(running.pid) as (_, get), ThreadPoolExecutor() as pool:
        run, began = pool.submit(running.work, SECONDS_TO_NAME), time.monotonic()
        while not run.done():
            time.sleep(2)
            findings = json.loads(get("/snapshot.json"))["findings"]
            if any(finding["kind"] == "growth" and re.search(leak, finding["message"]) for finding in findings):
                seconds = time.monotonic() - began
                return [name, f"{seconds:.0f}", against(seconds, SECONDS_TO_NAME)]
    return [name, "not named", against(math.inf, SECONDS_TO_NAME)]


def measure_leaks() -> Table:
    with ThreadPoolExecutor(len(SUBJECTS)) as pool:
        rows = list(pool.map(time_to_name, SUBJECTS, itertools.cycle(sorted(os.sched_getaffinity(0)))))
    return Table(
        "Until serve names a planted leak, with all five running at once", ["Program", "Seconds", "Target"], rows
    )


def measure_idle() -> Table:
    script = f"for n in $(seq {IDLE_PROCESSES}); do sleep 600 & done; echo ready; wait"
    with Target(["sh", "-c", script]) as shell, serving(shell.pid) as (server, get):
        time.sleep(2)
        before = cpu_seconds(server.pid)
        time.sleep(10)
        share = (cpu_seconds(server.pid) - before) * 10
        began = time.monotonic()
        assert get("/metrics").count("\nlivebytes_running{") > IDLE_PROCESSES / 4
        scrape = (time.monotonic() - began) * 1000
        memory = (process_bytes(server.pid) + map_bytes(server.pid)) / MIB
    return Table(
        f"serve by itself, with {IDLE_PROCESSES} idle processes",
        ["Measure", "Value", "Target"],
        [
            ["Percent of a core", f"{share:.2f}", against(share, 3)],
            ["MiB, with its maps", f"{memory:.0f}", against(memory, 256)],
            ["Milliseconds for a scrape", f"{scrape:.0f}", against(scrape, 100)],
        ],
    )


def kernel_paths() -> list[float]:
    with Target(workload("load", "kernel_paths", 1_000_000)) as target:
        target.finish()
        return [float(target.stdout.expect(rf"^{name} (\S+)")[1]) for name in ("call", "fault")]


def ratio_row(name: str, values: list[float], limit: float | None) -> list[str]:
    return [name, spread(values), against(median(values), limit)]


def bystander_rows() -> list[list[str]]:
    plain, beside = [], []
    with Target(workload("bursts")) as other:
        for _ in range(3 * ROUNDS):
            plain.append(kernel_paths())
            with serving(other.pid):
                beside.append(kernel_paths())
    return [
        ratio_row(
            f"Another process's {name}, of {median(run[index] for run in plain):.0f} ns",
            ratios([run[index] for run in beside], [run[index] for run in plain]),
            limit,
        )
        for index, (name, limit) in enumerate([("system call", 1.03), ("page fault and free", None)])
    ]


@contextlib.contextmanager
def forking_server(pairs: int) -> Iterator[Target]:
    cpu = max(os.sched_getaffinity(0))
    with Target(["taskset", "-c", cpu, *ALIKE, *workload("load", "forks", pairs)]) as server:
        server.run_to("copied")
        server.send()
        yield server


def cpu_for_a_request(servers: list[Target], requests: int) -> list[float]:
    """The servers take short turns, so that a machine's drift slows all alike."""
    turn, totals = 20, [0.0] * len(servers)
    for _ in range(requests // turn):
        for index, server in enumerate(servers):
            server.send(str(turn))
            totals[index] += float(server.stdout.expect(r"^cpu (\S+)")[1])
    return [total / requests for total in totals]


def forking_rows(pairs: int) -> list[list[str]]:
    """A twin also passes the hooks that the whole machine does, so runs with no tracer come before and after."""
    by_twin, by_alone = [], []
    for _ in range(ROUNDS):
        with forking_server(pairs) as traced, forking_server(pairs) as twin:
            before, twin_before = cpu_for_a_request([traced, twin], REQUESTS // 4)
            with serving(traced.pid) as (server, _):
                server.stderr.expect("^livebytes: tracing ")
                during, twin_during = cpu_for_a_request([traced, twin], REQUESTS)
            after, twin_after = cpu_for_a_request([traced, twin], REQUESTS // 4)
        by_twin.append(during / twin_during * (twin_before + twin_after) / (before + after))
        by_alone.append(2 * during / (before + after))
    name = f"{REQUESTS:,} children of {pairs:,} pairs each, from the attach on"
    return [
        ratio_row(f"{name}: against a twin", by_twin, 1.03),
        ratio_row(f"{name}: against no tracer", by_alone, 1.03),
    ]


def measure_harm() -> Table:
    return Table(
        "CPU time under serve, of bystanders and of a fork-per-request server",
        ["Measure", "Against untraced", "Target"],
        [*bystander_rows(), *forking_rows(20_000)],
    )
