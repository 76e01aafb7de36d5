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
from bench.subjects import SUBJECTS, cpu_seconds
from bench.table import Table, against, spread
from live.children import Child
from live.harness import LIVEBYTES, Target, workload

SECONDS = 60
SECONDS_TO_NAME = 120
IDLE_PROCESSES = 200


@contextlib.contextmanager
def serving(pid: int) -> Iterator[tuple[Child, Callable[[str], str]]]:
    with Child([LIVEBYTES, "serve", "-p", pid, "--listen", "127.0.0.1:0"]) as server:
        url = server.stderr.expect(r"listening on (\S+)/metrics")[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        yield server, lambda path: str(opener.open(url + path).read().decode())


def compare(name: str, cpu: int) -> list[str]:
    """Twins share one CPU at the same time, so that a machine's drift slows both alike."""
    start = SUBJECTS[name].start
    with start(cpu, ()) as traced, start(cpu, ()) as plain, serving(traced.pid), ThreadPoolExecutor() as pool:
        runs = [pool.submit(twin.work, SECONDS) for twin in (traced, plain)]
        percent = 100 * (runs[1].result() / runs[0].result() - 1)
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


def kernel_paths() -> list[float]:
    with Target(workload("load", "kernel_paths", 1_000_000)) as target:
        target.finish()
        return [float(target.stdout.expect(rf"^{name} (\S+)")[1]) for name in ("call", "fault")]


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
    with Target(workload("bursts")) as other:
        plain, added = [], []
        for _ in range(5):
            plain.append(kernel_paths())
            with serving(other.pid):
                added.append([slow - fast for slow, fast in zip(kernel_paths(), plain[-1], strict=True)])
    bystander = [
        [
            f"ns added to another process's {name} of {median(run[index] for run in plain):.0f} ns",
            spread([run[index] for run in added]),
            "",
        ]
        for index, name in enumerate(["system call", "page fault and free"])
    ]
    return Table(
        f"serve by itself, with {IDLE_PROCESSES} idle processes",
        ["Measure", "Value", "Target"],
        [
            ["Percent of a core", f"{share:.2f}", against(share, 3)],
            ["MiB, with its maps", f"{memory:.0f}", against(memory, 256)],
            ["Milliseconds for a scrape", f"{scrape:.0f}", against(scrape, 100)],
            *bystander,
        ],
    )
