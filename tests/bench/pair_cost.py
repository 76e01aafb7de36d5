"""The CPU time that each tracer adds to a malloc/free pair in the traced thread."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from bench import floor, memleak
from bench.table import Table, against, ratios, spread
from live.children import Child
from live.harness import Target, attach, workload

ROUNDS = 21
PAIRS = 10_000
SHALLOW, DEEP = 8, 64
# The scale on which the target for a frame is set.
TRAP_NS = 1150

EXACT, SAMPLED, CHECKING = "livebytes", "livebytes --sample 512KiB", "livebytes --check"
LARGE_ONLY = "livebytes --min-size 4KiB"
RECORDING = "livebytes -o FILE.db"
FLOOR = "floor"


@contextlib.contextmanager
def recording(target: Child) -> Iterator[object]:
    with tempfile.TemporaryDirectory() as folder, attach(target, "-o", f"{folder}/run.db") as tracer:
        yield tracer


TRACERS: dict[str, Callable[[Child], contextlib.AbstractContextManager[object]]] = {
    "untraced": contextlib.nullcontext,
    FLOOR: lambda target: floor.attach([target.pid]),
    EXACT: attach,
    RECORDING: recording,
    CHECKING: lambda target: attach(target, "--check"),
    SAMPLED: lambda target: attach(target, "--sample", "512KiB"),
    LARGE_ONLY: lambda target: attach(target, "--min-size", "4KiB"),
}


@contextlib.contextmanager
def own_libc() -> Iterator[dict[str, str]]:
    """The environment for a copy of libc. The kernel runs every consumer of a probed address, whoever hits it."""
    libc = next(word for word in Path("/proc/self/maps").read_text().split() if word.endswith("/libc.so.6"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(libc, folder)
        yield {"LD_LIBRARY_PATH": folder}


def start_targets(stack: contextlib.ExitStack) -> dict[str, Child]:
    """One waiting process for each tracer, so that their bursts can take turns while the machine's speed drifts."""
    targets: dict[str, Child] = {}
    for name, tracer in TRACERS.items():
        targets[name] = stack.enter_context(Target(workload("bursts"), stack.enter_context(own_libc())))
        stack.enter_context(tracer(targets[name]))
    targets["memleak"] = stack.enter_context(Target(workload("bursts")))
    stack.enter_context(memleak.attach(targets["memleak"].pid))
    env = stack.enter_context(own_libc())
    output = env["LD_LIBRARY_PATH"]
    heaptrack = ["heaptrack", "--raw", "-o", f"{output}/heaptrack", *workload("bursts")]
    targets["heaptrack (preloaded)"] = stack.enter_context(Target(heaptrack, env))
    return targets


def burst(target: Child, threads: int, frames: int) -> float:
    target.send(f"{threads} {frames} {PAIRS}")
    return float(target.stdout.expect(r"^nanoseconds (\S+)")[1])


def measure() -> list[Table]:
    shapes = [(1, SHALLOW), (1, DEEP), (2, SHALLOW)]
    with contextlib.ExitStack() as stack:
        targets = start_targets(stack)
        rounds = [
            {(name, shape): burst(target, *shape) for shape in shapes for name, target in targets.items()}
            for _ in range(ROUNDS + 1)
        ][1:]

    def added(name: str, shape: tuple[int, int] = shapes[0]) -> list[float]:
        return [times[name, shape] - times["untraced", shape] for times in rounds]

    def per_frame(name: str) -> list[float]:
        return [(deep - low) / (DEEP - SHALLOW) for deep, low in zip(added(name, shapes[1]), added(name), strict=True)]

    def two_threads(name: str) -> list[float]:
        return ratios(added(name, shapes[2]), added(name))

    traps = [pair / 2 / TRAP_NS for pair in added(FLOOR)]
    goals = [
        ("Exact, against memleak", ratios(added(EXACT), added("memleak")), 0.45),
        ("Sampled, against memleak", ratios(added(SAMPLED), added("memleak")), 0.25),
        ("The floor, against memleak", ratios(added(FLOOR), added("memleak")), None),
        ("Exact, against the floor", ratios(added(EXACT), added(FLOOR)), None),
        ("Sampled, against the floor", ratios(added(SAMPLED), added(FLOOR)), 1.15),
        ("Recording, which keeps peaks, against exact", ratios(added(RECORDING), added(EXACT)), None),
        ("--check, against exact", ratios(added(CHECKING), added(EXACT)), 2),
        (f"ns for a further frame, where a trap is {TRAP_NS:,}", ratios(per_frame(EXACT), traps), 50),
        ("Two threads at one site, against one", two_threads(EXACT), 1.2),
    ]
    untraced = median(times["untraced", shapes[0]] for times in rounds)
    return [
        Table(
            f"A malloc/free pair, {SHALLOW} frames deep ({untraced:.0f} ns untraced; {ROUNDS} rounds)",
            ["Tracer", "Added µs", "ns for a further frame", "Two threads, against one"],
            [
                [
                    name,
                    spread([time / 1000 for time in added(name)]),
                    f"{median(per_frame(name)):.0f}",
                    "" if name == LARGE_ONLY else f"{median(two_threads(name)):.2f}",
                ]
                for name in list(targets)[1:]
            ],
        ),
        Table(
            "The same, as ratios",
            ["Measure", "Median (range)", "Target"],
            [[name, spread(values), against(median(values), limit)] for name, values, limit in goals],
        ),
    ]
