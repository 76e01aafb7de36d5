"""A FastAPI service under gunicorn with --preload, watched by `serve` with its defaults."""

import contextlib
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench import servers
from bench.subjects import cpu_seconds
from bench.table import Table
from live.children import Child
from live.harness import MIB
from live.pythons import script_line
from live.serving import serve
from live.verdicts import GROWTH, named_line

WORKERS, WARM_UP, SECONDS = 2, 30, 150
LEAKS = {
    "The `lru_cache`": (f"web.py:{script_line('web.py', 'quote')}", "web.Pricing.quote (lru_cache)"),
    "The log records": (f"web.py:{script_line('web.py', 'log')}", "web.audit.records"),
}


@dataclass
class Service:
    pid: int

    @property
    def workers(self) -> list[int]:
        return [int(pid) for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]

    def cpu(self) -> float:
        return sum(map(cpu_seconds, self.workers))

    def shared_mib(self) -> float:
        """What the workers have written, or their parent has, and still share."""
        texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in self.workers)
        return sum(int(re.findall(r"Shared_Dirty: +(\d+)", text)[0]) for text in texts) * 1024 / MIB


@contextlib.contextmanager
def service(leaks: bool, cpu: int) -> Iterator[Service]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Child(["taskset", "-c", cpu, *servers.fastapi(Path(folder), WORKERS)]) as child,
        Child([sys.executable, "-B", "-m", "bench.loads", "fastapi", folder, int(leaks)]) as client,
    ):
        client.stdout.expect("^second ")
        yield Service(child.pid)
        client.signal(signal.SIGKILL)
        child.signal(signal.SIGTERM)
        child.wait()


@dataclass
class Watch:
    named: dict[tuple[str, int], float] = field(default_factory=dict)  # the seconds until, by leak and worker
    others: set[str] = field(default_factory=set)
    tracer_share: float = 0
    slowdown: float = 0  # the greatest that it reported


def watch(watched: Service, leaks: bool) -> Watch:
    seen = Watch()
    with serve("-p", watched.pid, "--interval", "5s") as tracer:
        began, cpu_at_start = time.monotonic(), cpu_seconds(tracer.child.pid)
        while time.monotonic() < began + SECONDS:
            time.sleep(2.5)
            snapshot = tracer.snapshot()
            seen.slowdown = max(seen.slowdown, *(each["slowdown"] or 0 for each in snapshot["processes"]))
            for finding in snapshot["findings"]:
                blamed = (named_line(finding), finding["holder"])
                leak = next((name for name, right in LEAKS.items() if leaks and right == blamed), None)
                if leak:
                    seen.named.setdefault((leak, finding["pid"]), time.monotonic() - began)
                elif not leaks or blamed[0] or finding["kind"] not in GROWTH:
                    seen.others.add(re.sub(r"(?<![:\d])\d[\d.,]*", "N", finding["message"]))
        (used,) = tracer.metrics().values("livebytes_tracer_cpu_seconds_total")
    seen.tracer_share = (used - cpu_at_start) / SECONDS
    for message in seen.others:
        print(message, file=sys.stderr)
    return seen


def measure() -> Table:
    """Untraced twins share its CPU, and give the CPU time and the sharing that it would have had."""
    with service(True, 0) as traced, service(True, 0) as twin, service(True, 0) as other_twin:
        services = (traced, twin, other_twin)
        time.sleep(WARM_UP / 3)
        at_start = [each.cpu() for each in services]
        time.sleep(WARM_UP)
        before, shared_before = [each.cpu() for each in services], [each.shared_mib() for each in services]
        leaking = watch(traced, True)
        after, shared_after = [each.cpu() for each in services], [each.shared_mib() for each in services]
        workers = traced.workers
    with service(False, 0) as level:
        time.sleep(WARM_UP)
        healthy = watch(level, False)
    own, *twins = (
        (end - middle) / (middle - start) for start, middle, end in zip(at_start, before, after, strict=True)
    )
    added, busy = 2 * own / sum(twins) - 1, (after[1] - before[1]) / SECONDS
    rows = []
    for leak in LEAKS:
        times = [leaking.named.get((leak, pid)) for pid in workers]
        text = ", ".join(f"{seconds:.0f}" if seconds else "not named" for seconds in times)
        rows.append([f"{leak}: seconds to name its line and holder, by worker", text, "120"])
    shared = [f"{first:.1f} to {last:.1f}" for first, last in zip(shared_before, shared_after, strict=True)]
    rows += [
        ["Other code named; findings on a healthy twin", f"{len(leaking.others)}; {len(healthy.others)}", "0; 0"],
        ["The workers are busy, % of a core", f"{100 * busy:.0f}", ""],
        ["Slowdown, %", f"{100 * added * min(busy / (WORKERS / 10), 1):.1f}", "2"],
        ["The same by CPU time alone, %", f"{100 * added:.1f}", ""],
        ["Between the untraced twins, %", f"{100 * abs(twins[0] / twins[1] - 1):.1f}", ""],
        ["The greatest slowdown that it reported, %", f"{100 * leaking.slowdown:.1f}", "2"],
        ["MiB that the workers share, traced; a twin's", f"{shared[0]}; {shared[1]}", "alike"],
        ["livebytes, % of a core", f"{100 * leaking.tracer_share:.1f}", "5"],
    ]
    return Table(f"FastAPI under gunicorn, for {SECONDS} s under serve", ["Measure", "Result", "Target"], rows)
