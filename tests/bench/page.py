"""How soon the HTML report of 100,000 stacks, with a full history, can be used."""

import signal
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench.table import Table, against, spread
from live.browser import browse
from live.harness import MIB, Target, attach, workload

STACKS = 100_000
# A history is halved when it passes 128 points.
ROUNDS = 120


def write_page(path: Path) -> None:
    with (
        Target(workload("forest", "grow", STACKS)) as target,
        attach(target, "--interval", "100ms", "-o", path) as tracer,
    ):
        for _ in range(ROUNDS):
            target.send()
            tracer.stdout.expect(r" calls/s \| ")
        tracer.signal(signal.SIGINT)
        assert tracer.wait() == 0


def timed(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def measure() -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        write_page(path)
        opening, picking = [], []
        with browse() as page:
            for _ in range(5):
                opening.append(timed(lambda: page.open(path)))
                picking.append(timed(lambda: page.click("#timeline", x=0.3, drag_to=0.9)))
                assert page.errors() == []
            stacks, points = page.evaluate("[data.stacks.bytes.length, data.times.length]")
        assert stacks >= STACKS, stacks
        return Table(
            f"The HTML report of {stacks:,} stacks by {points} points ({path.stat().st_size / MIB:.1f} MiB)",
            ["Until it is painted", "Seconds: median (range)", "Target"],
            [["Opening it", spread(opening), against(median(opening), 2)], ["Picking a range", spread(picking), ""]],
        )
