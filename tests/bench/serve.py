"""What `serve` costs with its defaults: to its targets, to other processes, and by itself."""

import contextlib
import itertools
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from bench.memory import MIB, map_bytes, process_bytes
from bench.table import Table, against, spread
from live.children import Child, Command
from live.harness import LIVEBYTES, Target, workload
from live.pythons import SCRIPTS, TORCH_PYTHONS, script_line

SECONDS = 60
SECONDS_TO_NAME = 120
IDLE_PROCESSES = 200

# A process, and a function that runs its work and gives the rounds done for each second of CPU time.
Subject = tuple[Child, Callable[[], float]]
Start = Callable[[int, int], contextlib.AbstractContextManager[Subject]]


@contextlib.contextmanager
def serving(pid: int) -> Iterator[tuple[Child, Callable[[str], str]]]:
    with Child([LIVEBYTES, "serve", "-p", pid, "--listen", "127.0.0.1:0"]) as server:
        url = server.stderr.expect(r"listening on (\S+)/metrics")[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        yield server, lambda path: str(opener.open(url + path).read().decode())


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def program(command: Command) -> Start:
    @contextlib.contextmanager
    def start(cpu: int, seconds: int) -> Iterator[Subject]:
        with Target(["taskset", "-c", cpu, *command, seconds]) as target:

            def work() -> float:
                target.send()
                return float(target.stdout.expect(r"^rate (\S+)")[1])

            yield target, work

    return start


@contextlib.contextmanager
def redis(cpu: int, seconds: int) -> Iterator[Subject]:
    with tempfile.TemporaryDirectory() as folder:
        server, socket, pinned = Path(folder, "redis-server"), f"{folder}/socket", ["taskset", "-c", str(cpu)]
        server.symlink_to(shutil.which("redis-check-rdb") or sys.exit("redis-tools is missing"))

        def work() -> float:
            load = ["redis-benchmark", "-s", socket, "-t", "set", "-l", "-r", "1000000000", "-P", "4", "-q"]
            subprocess.run([*pinned, "timeout", str(seconds), *load], stdout=subprocess.DEVNULL, check=False)
            keys = subprocess.run(["redis-cli", "-s", socket, "dbsize"], capture_output=True, check=True).stdout
            return int(keys) / cpu_seconds(child.pid)

        with Child([*pinned, server, "--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder]) as child:
            child.stdout.expect("(?i)ready to accept")
            yield child, work


def python(kind: str, interpreter: object = sys.executable) -> tuple[Start, str]:
    return program([interpreter, SCRIPTS / "services.py", kind]), f"services.py:{script_line('services.py', kind)} "


# How to start each, what a finding must name, and the slowdown allowed.
SUBJECTS: dict[str, tuple[Start, str, float]] = {
    "malloc/free loop": (program(workload("load", "churn")), "planted_leak", 2),
    "SQLite inserts": (*python("sqlite"), 2),
    "Redis": (redis, "dict|sds|zmalloc|Object", 2),
    "Python service": (*python("service"), 2),
    "PyTorch loop": (*python("pytorch", TORCH_PYTHONS[-1]), 4),
}


def compare(name: str, cpu: int) -> list[str]:
    """Twins share one CPU at the same time, so that a machine's drift slows both alike."""
    start, _, limit = SUBJECTS[name]
    with (
        start(cpu, SECONDS) as traced,
        start(cpu, SECONDS) as plain,
        serving(traced[0].pid),
        ThreadPoolExecutor() as pool,
    ):
        runs = [pool.submit(work) for _, work in (traced, plain)]
        percent = 100 * (runs[1].result() / runs[0].result() - 1)
    return [name, f"{percent:.1f}%", against(percent, limit)]


def measure_targets() -> Table:
    cpus = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor() as pool:
        shares = [list(SUBJECTS)[index :: len(cpus)] for index in range(len(cpus))]
        lanes = pool.map(lambda cpu, names: [compare(name, cpu) for name in names], cpus, shares)
        rows = [row for lane in lanes for row in lane]
    return Table(f"Under serve, beside an untraced twin ({SECONDS} s each)", ["Program", "Slowdown", "Target"], rows)


def time_to_name(name: str, cpu: int) -> list[str]:
    start, leak, _ = SUBJECTS[name]
    with start(cpu, SECONDS_TO_NAME) as (child, work), serving(child.pid) as (_, get), ThreadPoolExecutor() as pool:
        run, began = pool.submit(work), time.monotonic()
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
    with Target(workload("load", "pairs")) as other:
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
