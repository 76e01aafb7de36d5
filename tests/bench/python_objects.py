"""What it costs to list a Python process's objects, and to see their lines."""

import tempfile
from pathlib import Path
from statistics import median

from bench.census import run_inspect
from bench.table import Table, against, ratios, spread
from live.census import inspect
from live.children import Command
from live.harness import MIB, Target, attach
from live.pythons import SCRIPTS, TOOLS

PYTHON = TOOLS / "web/bin/python3"
ROUNDS = 3


def measure_census() -> Table:
    rows = []
    for work in ("idle", "busy"):
        with Target([PYTHON, SCRIPTS / "large.py", work]) as target:
            size, blocks = inspect("-p", target.pid).total()
            runs = [run_inspect(target.pid) for _ in range(ROUNDS)]
            seconds = [each[0] for each in runs]
            target.send()
            peer = float(target.stdout.expect(r"^walk (\S+)")[1])
        rows.append(
            [
                f"{size / MIB:.0f} MiB in {blocks:,} blocks, {work}",
                spread(seconds),
                against(median(seconds), 10),
                f"{median(seconds) / peer:.2f}",
                f"{median(each[2] for each in runs):.0f}",
                f"{max(each[1] for each in runs):.0f}",
            ]
        )
    columns = ["Process", "Seconds", "Target", "Against a walk from inside", "Passes", "Peak MiB of livebytes"]
    return Table("`inspect` on Python", columns, rows)


def rate_of(target: Target) -> float:
    target.send("2")
    return float(target.stdout.expect(r"^rate (\S+)")[1])


def measure_view() -> Table:
    """memray has to start the program, as attaching it takes a debugger's call into the process."""
    rows = []
    for kind in ("service", "records"):
        script: Command = [SCRIPTS / "services.py", kind]
        rates: dict[str, list[float]] = {"plain": [], "livebytes": [], "memray": []}
        for _ in range(ROUNDS):
            with Target([PYTHON, *script]) as target:
                rates["plain"].append(rate_of(target))
                with attach(target, "--view", "python") as tracer:
                    rates["livebytes"].append(rate_of(target))
                    tracer.stop()
            with tempfile.TemporaryDirectory() as folder:
                memray = ["-m", "memray", "run", "-q", "--trace-python-allocators", "-o", Path(folder, "out")]
                with Target([PYTHON, *memray, *script]) as target:
                    rates["memray"].append(rate_of(target))
        own, peer = (ratios(rates["plain"], rates[tool]) for tool in ("livebytes", "memray"))
        rows.append([f"services.py {kind}", spread(own), spread(peer), spread(ratios(own, peer))])
    columns = ["Program", "Attached `--view python`", "memray `--trace-python-allocators`", "Against memray"]
    return Table("Times slower with the lines of small objects", columns, rows)
