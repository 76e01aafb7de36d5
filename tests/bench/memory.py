"""The memory that a tracer takes, in its own process and in its BPF maps."""

import contextlib
import re
from pathlib import Path

from bench import memleak
from bench.table import Table, against
from live.harness import Target, attach, workload

MIB = 1 << 20
BLOCKS = 1_000_000


def field(text: str, name: str) -> int | None:
    match = re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else None


def map_bytes(pid: int) -> int:
    """Inner maps count too, as long as the process keeps their descriptors."""
    by_id = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text = path.read_text()
            if field(text, "map_type") is not None:
                by_id[field(text, "map_id")] = field(text, "memlock") or 0
    return sum(by_id.values())


def process_bytes(pid: int) -> int:
    """Peak RSS, less the pages of mapped BPF maps, which `map_bytes` counts."""
    peak = field(Path(f"/proc/{pid}/status").read_text(), "VmHWM") or 0
    after_each_map = Path(f"/proc/{pid}/smaps").read_text().split("anon_inode:bpf-map")[1:]
    return (peak - sum(field(text, "Rss") or 0 for text in after_each_map)) * 1024


def row(name: str, pid: int, blocks: int, limit: float | None) -> list[str]:
    process, maps = process_bytes(pid) / MIB, map_bytes(pid) / MIB
    total = process + maps
    return [name, f"{blocks:,}", f"{process:.1f}", f"{maps:.1f}", f"{total:.1f}", against(total, limit)]


def measure() -> Table:
    rows = []
    # The workload keeps one block more than it is asked to.
    command = workload("accounting", "many_blocks", BLOCKS - 1)
    with Target(command) as target, attach(target, "--listen", "127.0.0.1:0", "--interval", "1s") as tracer:
        rows.append(row("livebytes", tracer.pid, 0, 150))
        target.run_to("done")
        tracer.metrics_showing("livebytes_live_blocks", BLOCKS, view="heap")
        rows.append(row("livebytes", tracer.pid, BLOCKS, 150 + 128 * BLOCKS / MIB))
    with Target(command) as target, memleak.attach(target.pid) as peer:
        rows.append(row("memleak", peer.pid, 0, None))
    return Table("Tracer memory, in MiB", ["Tracer", "Live blocks", "Peak RSS", "BPF maps", "Total", "Target"], rows)
