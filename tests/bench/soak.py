"""`serve` for half an hour, scraped, over processes that start, fork, load libraries, leak and get killed."""

import contextlib
import os
import random
import secrets
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

from bench.memory import MIB, field, map_bytes
from bench.table import Table
from live.children import eventually
from live.harness import PLUGIN, Target, workload
from live.serving import Server, serve

MINUTES = int(os.environ.get("LIVEBYTES_SOAK_MINUTES", "30"))
PERIODS = 6
WORKERS = 8
SEED = 1
KEPT_BY_STALE_POINTERS = 3


@dataclass
class Worker:
    target: Target
    blocks: int = 0
    worked_at: float = 0

    def work(self, blocks: int, children: int, loads: int) -> None:
        self.target.send(f"{blocks} {children} {loads}")
        self.target.stdout.expect("^kept ")
        self.blocks += blocks
        self.worked_at = time.time()


class Crew:
    """Workers of the name that `serve` watches."""

    def __init__(self, program: Path, server: Server) -> None:
        self._program, self._server = program, server
        self.workers: list[Worker] = []
        self.started = self.children = 0

    def start_one(self) -> None:
        target = Target([self._program], PLUGIN)
        self.workers.append(Worker(target))
        eventually(lambda: self._server.metrics().values("livebytes_running", pid=target.pid), bool)
        self.started += 1

    def kill(self, worker: Worker) -> None:
        self.workers.remove(worker)
        worker.target.signal(signal.SIGKILL)
        worker.target.finish()

    def kill_all(self) -> None:
        while self.workers:
            self.kill(self.workers[0])

    def check(self) -> list[bool]:
        """For each worker with a census since its last work: whether that found the blocks that it has leaked. A worker
        that forks soon loses its probes, so it has no exact table to check."""
        time.sleep(2.5)
        snapshot = self._server.snapshot()
        taken_at = datetime.fromisoformat(snapshot["started"]).timestamp() + snapshot["elapsed_seconds"]
        ages = {process["pid"]: process["census_age_seconds"] for process in snapshot["processes"]}
        unheld = Counter[int]()
        for stack in snapshot["stacks"]:
            if stack["view"] == "objects" and stack["reach"] != "reachable":
                unheld[stack["pid"]] += stack["live_count"]
        return [
            0 <= worker.blocks - unheld[worker.target.pid] <= KEPT_BY_STALE_POINTERS
            for worker in self.workers
            if (age := ages[worker.target.pid]) is not None and taken_at - age > worker.worked_at
        ]


def holdings(pid: int) -> list[float]:
    rss = (field(Path(f"/proc/{pid}/status").read_text(), "VmRSS") or 0) / 1024
    mappings = len(Path(f"/proc/{pid}/maps").read_text().splitlines())
    return [rss, map_bytes(pid) / MIB, mappings, len(os.listdir(f"/proc/{pid}/fd"))]


def run_period(crew: Crew, server: Server, chance: random.Random) -> list[str]:
    end, samples, checks = time.monotonic() + MINUTES * 60 / PERIODS, [], []
    while time.monotonic() < end:
        while len(crew.workers) < WORKERS:
            crew.start_one()
        for worker in crew.workers:
            worker.work(chance.randrange(40), children=2, loads=1)
            crew.children += 2
        for path in ("/metrics", "/debug/pprof/heap", "/"):
            server.read(path)
        checks += crew.check()
        samples.append(holdings(server.child.pid))
        crew.kill(chance.choice(crew.workers))
    figures = [f"{median(column):.0f}" for column in zip(*samples, strict=True)]
    lost = sum(server.metrics().values("livebytes_lost_total"))
    return [f"{crew.started + crew.children:,}", *figures, f"{checks.count(False)} of {len(checks)}", f"{lost:.0f}"]


def measure() -> Table:
    with contextlib.ExitStack() as stack:
        program = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"lb{secrets.token_hex(6)}")
        program.symlink_to(str(workload("restless")[0]))
        # It leaks throughout, so that windows and censuses go on.
        busy = stack.enter_context(Target(workload("busy", "plain", 1)))
        busy.send()
        server = stack.enter_context(serve("--comm", program.name, "-p", busy.pid, "--interval", "1s"))
        crew, chance = Crew(program, server), random.Random(SEED)
        stack.callback(crew.kill_all)
        rows = [[f"{MINUTES * (n + 1) / PERIODS:.0f}", *run_period(crew, server, chance)] for n in range(PERIODS)]
    columns = ["Processes so far", "RSS, MiB", "BPF maps, MiB", "Mappings", "Descriptors", "Censuses wrong", "Lost"]
    return Table("serve over time (medians of each period)", ["Minutes", *columns], rows)
