"""The CPU time that each tracer adds to a malloc/free pair in the traced thread."""

import contextlib
import tempfile
from collections.abc import Callable
from statistics import median

from bench import memleak
from bench.table import Table, against, spread
from live.children import Child
from live.harness import Target, attach, workload

ROUNDS = 5
PAIRS = workload("load", "pairs", 50_000)


def microseconds(child: Child) -> float:
    child.finish()
    return float(child.stdout.expect(r"^nanoseconds (\S+)")[1]) / 1000


def under(tracer: Callable[[Child], contextlib.AbstractContextManager[object]]) -> float:
    # One tracer at a time: the kernel runs every consumer of a probed address, whoever hits it.
    with Target(PAIRS) as target, tracer(target):
        return microseconds(target)


def under_heaptrack() -> float:
    with tempfile.TemporaryDirectory() as folder, Child(["heaptrack", "--raw", "-o", f"{folder}/out", *PAIRS]) as child:
        return microseconds(child)


# How to measure each tracer, and the greatest share of memleak's cost that it should add.
TRACERS: dict[str, tuple[Callable[[], float], float | None]] = {
    "livebytes": (lambda: under(attach), 0.55),
    "livebytes --sample 512KiB": (lambda: under(lambda target: attach(target, "--sample", "512KiB")), 0.30),
    "livebytes --check": (lambda: under(lambda target: attach(target, "--check")), None),
    "memleak": (lambda: under(memleak.attach), None),
    "heaptrack (preloaded)": (under_heaptrack, None),
}


def measure() -> Table:
    untraced = []
    added: dict[str, list[float]] = {name: [] for name in TRACERS}
    # A machine's speed drifts, so ratios are taken within a round.
    for _ in range(ROUNDS):
        untraced.append(under(contextlib.nullcontext))
        for name, (cost, _limit) in TRACERS.items():
            added[name].append(cost() - untraced[-1])
    rows = []
    for name, (_cost, limit) in TRACERS.items():
        ratios = [own / peer for own, peer in zip(added[name], added["memleak"], strict=True)]
        rows.append([name, spread(added[name]), spread(ratios), against(median(ratios), limit)])
    return Table(
        f"A malloc/free pair, 8 frames deep ({median(untraced) * 1000:.0f} ns untraced; {ROUNDS} rounds)",
        ["Tracer", "Added µs: median (range)", "Share of memleak's", "Target"],
        rows,
    )
