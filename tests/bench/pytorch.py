"""What tracing costs a PyTorch training loop: on the last of LIVEBYTES_TORCH_PYTHONS, else on Debian's Python."""

import math
import time
from statistics import median

from bench import memleak
from bench.memory import MIB, map_bytes, process_bytes
from bench.table import Table, against, spread
from live.children import Child
from live.harness import Target, Tracer
from live.pythons import SCRIPTS, TORCH_PYTHONS, ask

ROUNDS = 15
SECONDS_A_RUN = 0.6


def seconds(trainer: Child, steps: int) -> float:
    return float(ask(trainer, f"train {steps}"))


def mebibytes(tracer: Child) -> float:
    return (process_bytes(tracer.pid) + map_bytes(tracer.pid)) / MIB


def under_livebytes(trainer: Child, steps: int) -> tuple[float, float, float]:
    """The loop's CPU time, the time until probes were live, and the tracer's memory once it has named the stacks."""
    start = time.monotonic()
    with Tracer("-p", trainer.pid, "--view", "tensor", "--interval", "1s", "--plain") as tracer:
        tracer.wait_for_probes()
        startup = time.monotonic() - start
        # Naming the first stacks is done once, and would compete with the loop for the CPU.
        seconds(trainer, 5)
        tracer.stdout.expect("→ clone")
        traced = seconds(trainer, steps)
        memory = mebibytes(tracer)
        tracer.stop()
    return traced, startup, memory


def measure() -> Table:
    own, memray, startups, memory = [], [], [], []
    with Target([TORCH_PYTHONS[-1], SCRIPTS / "train.py"]) as trainer:
        seconds(trainer, 5)
        steps = math.ceil(5 * SECONDS_A_RUN / seconds(trainer, 5))
        # A machine's speed drifts, so ratios are taken within a round.
        for _ in range(ROUNDS):
            traced, startup, used = under_livebytes(trainer, steps)
            untraced = seconds(trainer, steps)
            own.append(traced / untraced)
            startups.append(startup)
            memory.append(used)
            if (result := ask(trainer, f"train_under_memray {steps}")) != "None":
                memray.append(float(result) / untraced)
        # It takes long to start, so it runs once.
        with memleak.attach(trainer.pid) as peer:
            peer_seconds = [seconds(trainer, steps) for _ in range(3)]
            peer_memory = mebibytes(peer)
        untraced = median(seconds(trainer, steps) for _ in range(3))
    return Table(
        f"A PyTorch training loop ({untraced / steps * 1000:.1f} ms a step untraced; {ROUNDS} rounds)",
        ["Measure", "Median (range)", "Target"],
        [
            ["CPU time ratio, livebytes --view tensor", spread(own), against(median(own), 1.2)],
            ["CPU time ratio, memray with native stacks", spread(memray) if memray else "not installed", ""],
            ["CPU time ratio, memleak", spread([traced / untraced for traced in peer_seconds]), ""],
            ["Seconds until probes are live, first time", f"{startups[0]:.2f}", against(startups[0], 3)],
            ["Seconds until probes are live, later", spread(startups[1:]), against(median(startups[1:]), 1)],
            ["MiB of livebytes, with its maps", spread(memory), against(max(memory), 400)],
            ["MiB of memleak, with its maps", f"{peer_memory:.2f}", ""],
        ],
    )
