"""Many blocks, stacks and processes: what is lost, what a snapshot takes, and how cost grows from a tenth."""

import time
from dataclasses import dataclass
from pathlib import Path

from bench import floor
from bench.memory import MIB, map_bytes, process_bytes
from bench.table import Table, against
from live.children import Child, eventually
from live.harness import Target, attach, workload

BLOCK_BYTES = 24
# Processes, stacks and blocks.
Size = tuple[int, int, int]
SIZES: list[Size] = [(1, 20_000, 1_000_000), (1, 200_000, 10_000_000), (50, 20_000, 20_000), (500, 200_000, 200_000)]


@dataclass
class Outcome:
    microseconds: float
    floor_microseconds: float
    attach_seconds: float
    snapshot_seconds: float
    mebibytes: float
    wrong: int


def fill(crowd: Child) -> float:
    crowd.send()
    return float(crowd.stdout.expect(r"^nanoseconds (\S+)")[1]) / 1000


def on_the_floor(processes: int) -> float:
    with Target(workload("crowd", processes, processes, 50_000)) as crowd:
        children = Path(f"/proc/{crowd.pid}/task/{crowd.pid}/children").read_text().split()
        with floor.attach([crowd.pid, *map(int, children)]):
            microseconds = fill(crowd)
            # Probes come off far sooner once their processes are gone.
            crowd.finish()
    return microseconds


def trace(size: Size) -> Outcome:
    processes, stacks, blocks = size
    least = on_the_floor(processes)
    with Target(workload("crowd", *size)) as crowd:
        began = time.monotonic()
        with attach(crowd, "--listen", "127.0.0.1:0", "--interval", "2s", "--plain") as tracer:
            attach_seconds = time.monotonic() - began
            microseconds = fill(crowd)
            seen: list[float] = []

            def note_snapshot() -> int:
                (seconds,) = tracer.metrics().values("livebytes_snapshot_seconds")
                seen.extend({seconds} - set(seen))
                time.sleep(1)
                return len(seen)

            eventually(note_snapshot, lambda count: count > 4)
            mebibytes = (process_bytes(tracer.pid) + map_bytes(tracer.pid)) / MIB
            metrics = tracer.metrics()
            tracer.stdout.skip()
            found = tracer.stdout.expect(r"^heap: .* from ([\d,]+) stacks")[1]
            crowd.finish()
            tracer.wait()
    wrong = sum(metrics.values("livebytes_lost_total")) + abs(int(found.replace(",", "")) - stacks)
    wrong += abs(sum(metrics.values("livebytes_live_bytes", view="heap")) / BLOCK_BYTES - blocks)
    return Outcome(microseconds, least, attach_seconds, max(seen), mebibytes, int(wrong))


def measure() -> Table:
    rows = []
    for size in SIZES:
        outcome = trace(size)
        rows.append(
            [
                " / ".join(f"{count:,}" for count in size),
                f"{outcome.microseconds:.2f}",
                f"{outcome.floor_microseconds:.2f}",
                f"{outcome.attach_seconds:.1f}",
                f"{outcome.mebibytes:,.0f}",
                f"{outcome.wrong}",
                f"{outcome.snapshot_seconds:.2f}",
                against(outcome.snapshot_seconds, 1),
            ]
        )
    columns = ["Processes / stacks / blocks", "µs a malloc", "Floor", "Seconds to attach", "Tracer MiB"]
    return Table("At scale, and at a tenth of it", [*columns, "Lost or wrong", "Slowest snapshot, s", "Target"], rows)
