"""The time from starting a tracer until its probes are live on a running sqlite3."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from statistics import median

from bench import memleak
from bench.table import Table, against, spread
from live.children import Child
from live.harness import attach


def seconds(tracer: Callable[[Child], AbstractContextManager[object]]) -> float:
    with Child(["sqlite3", ":memory:"]) as sqlite:
        sqlite.send("select 'ready';")
        sqlite.stdout.expect("^ready$")
        start = time.monotonic()
        with tracer(sqlite):
            return time.monotonic() - start


def measure() -> Table:
    own = [seconds(attach) for _ in range(5)]
    # Preparing its headers is no part of memleak's start.
    memleak.kernel_source()
    peer = [seconds(lambda sqlite: memleak.start(sqlite.pid)) for _ in range(2)]
    return Table(
        "Time until probes are live on sqlite3",
        ["Tracer", "Seconds: median (range)", "Target"],
        [
            ["livebytes", spread(own), against(median(own), 1)],
            ["memleak (until it starts to attach)", spread(peer), ""],
        ],
    )
