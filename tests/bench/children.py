"""What following processes costs: leftovers, the hold's delay, and how late new children and libraries are probed."""

import json
import subprocess
import time
from statistics import median

from bench.table import Table, against, spread
from live.children import Child
from live.harness import PLUGIN, Target, Tracer, attach, open_files, workload

CHILDREN = 1000
# Unused binaries are kept for 3 s, and sweeps run each second.
SETTLE_SECONDS = 6
DRIPS = 300
# Runs a program as often as each line of input says.
SHELL = [
    "sh",
    "-c",
    'echo done; while read -r n; do while [ $((n -= 1)) -ge 0 ]; do "$0"; done; echo done; done',
    *workload("quick"),
]


def run_children(shell: Child, count: int) -> float:
    """Milliseconds for each child."""
    start = time.monotonic()
    shell.send(str(count))
    shell.stdout.expect("^done$")
    return (time.monotonic() - start) * 1000 / count


def holdings(tracer: Tracer) -> dict[str, int]:
    def bpftool(*arguments: str) -> list[dict[str, str]]:
        answer = json.loads(subprocess.check_output(["bpftool", "--json", "map", *arguments]))
        return answer if isinstance(answer, list) else [answer]

    time.sleep(SETTLE_SECONDS)
    maps = set(tracer.descriptors(r"^map_id:\s+(\d+)"))
    keyed = [map_id for map_id in maps if bpftool("show", "id", map_id)[0]["type"] in ("hash", "lpm_trie")]
    return {
        "Links": len(tracer.descriptors(r"^link_id:\s+(\d+)")),
        "Map entries": sum(len(bpftool("dump", "id", map_id)) for map_id in keyed),
        "Descriptors": len(open_files(tracer.pid)),
    }


def leftovers() -> list[list[str]]:
    with Tracer("--", *SHELL) as tracer:
        tracer.stdout.expect("^done$")
        # The shell's own blocks and stacks are there after its first children.
        run_children(tracer, 3)
        before = holdings(tracer)
        run_children(tracer, CHILDREN)
        left = {name: count - before[name] for name, count in holdings(tracer).items()}
    return [[f"{name} left by {CHILDREN:,} children", str(count), against(count, 0)] for name, count in left.items()]


def hold_delays() -> list[float]:
    with Child(SHELL) as plain, Tracer("--", *SHELL) as held:
        for shell in (plain, held):
            shell.stdout.expect("^done$")
            run_children(shell, 1)
        return [run_children(held, 20) - run_children(plain, 20) for _ in range(7)]


def pickup_delay(scenario: str, view: str) -> float:
    with (
        Target(workload("processes", scenario, DRIPS), PLUGIN) as target,
        attach(target, "--allocator", "plugin_alloc(size)") as tracer,
    ):
        target.finish()
        return DRIPS - tracer.report().live("drip", view=view)[1]


def measure() -> Table:
    rows = [*leftovers(), ["Milliseconds that the hold adds to a fork, exec and exit", spread(hold_delays()), ""]]
    for name, view in (("child", "heap"), ("library", "pool")):
        delays = [pickup_delay(f"new_{name}", view) for _ in range(5)]
        what = f"Milliseconds until a running process's new {name} is probed"
        rows.append([what, spread(delays), against(median(delays), 100)])
    return Table("Following children and libraries", ["Measure", "Median (range)", "Target"], rows)
