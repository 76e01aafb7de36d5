"""Runs the named benchmarks, or all but the long soak and the guests' own, and prints their tables as Markdown."""

import argparse
import os
import platform
from collections.abc import Callable

from bench import (
    census,
    charged,
    children,
    inferred,
    memory,
    mixed_node,
    page,
    pair_cost,
    programs,
    python_objects,
    python_web,
    pytorch,
    report,
    scale,
    serve,
    soak,
    startup,
    verdicts,
)
from bench.table import Table

BENCHMARKS: dict[str, Callable[[], Table | list[Table]]] = {
    "pair-cost": pair_cost.measure,
    "programs": programs.measure,
    "startup": startup.measure,
    "memory": memory.measure,
    "children": children.measure,
    "pytorch": pytorch.measure,
    "report": report.measure,
    "scale": scale.measure,
    "serve": serve.measure_targets,
    "serve-leaks": serve.measure_leaks,
    "serve-idle": serve.measure_idle,
    "serve-harm": serve.measure_harm,
    "verdicts": verdicts.measure,
    "mixed-node": mixed_node.measure,
    "census-busy": census.measure_busy,
    "census-lost": census.measure_lost,
    "census-cost": census.measure_cost,
    "inferred": inferred.measure,
    "python-census": python_objects.measure_census,
    "python-view": python_objects.measure_view,
    "python-web": python_web.measure,
    "charged": charged.measure,
    "whole-kernel": charged.measure_beside_memleak,
    "page": page.measure,
    "soak": soak.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or [name for name in BENCHMARKS if name not in ("soak", "whole-kernel")]
    for name in names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs", flush=True)
    for name in names:
        tables = BENCHMARKS[name]()
        for table in tables if isinstance(tables, list) else [tables]:
            print(f"\n{table}", flush=True)


main()
