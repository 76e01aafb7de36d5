"""`serve` for half an hour, scraped, over processes that start, fork, load libraries, leak and get killed."""

import contextlib
import json
import os
import random
import secrets
import signal
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.memory import MIB, field, map_bytes
from bench.table import Table
from live.children import eventually
from live.harness import PLUGIN, Target, workload
from live.serving import Server, bytes_at, serve

MINUTES = int(os.environ.get("LIVEBYTES_SOAK_MINUTES", "30"))
PERIODS = 6
WORKERS = 8
SEED = 1


@dataclass
class Worker:
    target: Target
    kept: int = 0

    def work(self, blocks: int, children: int, loads: int) -> None:
        self.target.send(f"{blocks} {children} {loads}")
        self.kept = int(float(self.target.stdout.expect(r"^kept (\S+)")[1]))


class Crew:
    """Workers of the name that `serve` watches."""

    def __init__(self, program: Path, server: Server) -> None:
        self._program, self._server = program, server
        self.workers: list[Worker] = []
        self.started = self.children = 0

    def start_one(self) -> None:
        target = Target([self._program], PLUGIN)
        self.workers.append(Worker(target))
        # What it leaked before its probes were in place could not be counted.
        eventually(lambda: self._server.metrics().values("livebytes_live_bytes", view="heap", pid=target.pid), bool)
        self.started += 1

    def kill(self, worker: Worker) -> None:
        self.workers.remove(worker)
        worker.target.signal(signal.SIGKILL)
        worker.target.finish()

    def kill_all(self) -> None:
        while self.workers:
            self.kill(self.workers[0])

    def mismatches(self) -> int:
        """Workers whose leak does not have the size that they counted themselves."""
        time.sleep(2.5)
        stacks = json.loads(self._server.read("/snapshot.json"))["stacks"]
        return sum(
            bytes_at([stack for stack in stacks if stack["pid"] == worker.target.pid], "counted_leak", "heap")
            != worker.kept
            for worker in self.workers
        )


def holdings(pid: int) -> list[float]:
    rss = (field(Path(f"/proc/{pid}/status").read_text(), "VmRSS") or 0) / 1024
    mappings = len(Path(f"/proc/{pid}/maps").read_text().splitlines())
    return [rss, map_bytes(pid) / MIB, mappings, len(os.listdir(f"/proc/{pid}/fd"))]


def run_period(crew: Crew, server: Server, chance: random.Random) -> list[str]:
    end, samples, wrong = time.monotonic() + MINUTES * 60 / PERIODS, [], 0
    while time.monotonic() < end:
        while len(crew.workers) < WORKERS:
            crew.start_one()
        for worker in crew.workers:
            worker.work(chance.randrange(40), children=2, loads=1)
            crew.children += 2
        for path in ("/metrics", "/debug/pprof/heap", "/"):
            server.read(path)
        wrong += crew.mismatches()
        samples.append(holdings(server.child.pid))
        crew.kill(chance.choice(crew.workers))
    figures = [f"{median(column):.0f}" for column in zip(*samples, strict=True)]
    lost = sum(server.metrics().values("livebytes_lost_total"))
    return [f"{crew.started + crew.children:,}", *figures, f"{wrong} of {len(samples) * WORKERS}", f"{lost:.0f}"]


def measure() -> Table:
    with contextlib.ExitStack() as stack:
        program = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"lb{secrets.token_hex(6)}")
        program.symlink_to(str(workload("restless")[0]))
        server = stack.enter_context(serve("--comm", program.name, "--interval", "1s"))
        crew, chance = Crew(program, server), random.Random(SEED)
        stack.callback(crew.kill_all)
        rows = [[f"{MINUTES * (n + 1) / PERIODS:.0f}", *run_period(crew, server, chance)] for n in range(PERIODS)]
    columns = ["Processes so far", "RSS, MiB", "BPF maps, MiB", "Mappings", "Descriptors", "Totals wrong", "Lost"]
    return Table("serve over time (medians of each period)", ["Minutes", *columns], rows)
