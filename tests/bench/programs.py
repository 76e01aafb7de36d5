"""The CPU time that each tracer adds to real programs."""

import contextlib
import os
import subprocess
from statistics import median

from bench import memleak
from bench.pair_cost import own_libc
from bench.subjects import PROGRAMS, PYTHON, PYTHON_KINDS, Running, python
from bench.table import Table, against, ratios, spread
from live.harness import Tracer

ROUNDS = 25
SECONDS = 0.3
FLAGS: dict[str, list[str]] = {"sampled": ["--sample", "512KiB"], "exact": [], "large": ["--min-size", "4KiB"]}
EXACT_TARGETS = {"Redis": 0.55, "SQLite inserts": 0.55}
LARGE_TARGETS = {"PyTorch loop": 1.2}


def start_all(name: str, stack: contextlib.ExitStack) -> dict[str, Running]:
    """One waiting copy for each tracer, so that they can take turns while the machine's speed drifts."""
    cpu = max(os.sched_getaffinity(0))
    # memleak cannot attach to jemalloc, which has no mmap, so Redis runs on glibc's malloc.
    glibc = ["LD_PRELOAD=libc.so.6"] if name == "Redis" else []

    def start(*wrapper: str) -> Running:
        return stack.enter_context(PROGRAMS[name].start(cpu, ["env", *wrapper]))

    def folder() -> str:
        return stack.enter_context(own_libc())["LD_LIBRARY_PATH"]

    running = {"untraced": start(*glibc), "memleak": start(*glibc)}
    stack.enter_context(memleak.attach(running["memleak"].pid))
    for mode, flags in FLAGS.items():
        running[mode] = start(*glibc, f"LD_LIBRARY_PATH={folder()}")
        stack.enter_context(Tracer("-p", running[mode].pid, *flags)).wait_for_probes()
    running["heaptrack"] = start(*glibc, "heaptrack", "--raw", "-o", f"{folder()}/heaptrack")
    has_memray = subprocess.run([PYTHON, "-c", "import memray"], capture_output=True, check=False).returncode == 0
    if has_memray and name in PYTHON_KINDS:
        under_memray = python(PYTHON_KINDS[name], [PYTHON, "-m", "memray", "run", "--native", "-qo", f"{folder()}/out"])
        running["memray"] = stack.enter_context(under_memray.start(cpu, ()))
    return running


def rows(name: str) -> tuple[list[str], list[str]]:
    with contextlib.ExitStack() as stack:
        running = start_all(name, stack)
        rounds = [{tracer: copy.work(SECONDS) for tracer, copy in running.items()} for _ in range(ROUNDS + 1)][1:]
    added = {tracer: [rates["untraced"] / rates[tracer] - 1 for rates in rounds] for tracer in running}
    times = [
        f"{1 + median(added[tracer]):.2f}" if tracer in added else ""
        for tracer in ("large", "sampled", "exact", "memleak", "heaptrack", "memray")
    ]
    goals = [
        (ratios(added["exact"], added["memleak"]), EXACT_TARGETS.get(name)),
        (ratios(added["sampled"], added["memleak"]), 1 / 3),
        ([1 + share for share in added["large"]], LARGE_TARGETS.get(name)),
    ]
    return [name, *times], [name, *(f"{spread(values)} {against(median(values), limit)}" for values, limit in goals)]


def measure() -> list[Table]:
    times, goals = zip(*(rows(name) for name in PROGRAMS), strict=True)
    return [
        Table(
            f"CPU time of real programs, against untraced ({ROUNDS} rounds)",
            ["Program", "--min-size 4KiB", "--sample 512KiB", "Exact", "memleak", "heaptrack", "memray"],
            times,
        ),
        Table(
            "The same, against their targets",
            ["Program", "Exact / memleak, added", "Sampled / memleak, added", "--min-size 4KiB / untraced"],
            goals,
        ),
    ]
