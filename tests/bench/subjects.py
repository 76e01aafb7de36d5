"""The real programs whose slowdown is measured."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from live.children import Child, Command
from live.harness import Target, workload
from live.pythons import SCRIPTS, TORCH_PYTHONS, script_line

PYTHON = TORCH_PYTHONS[-1]
# With random addresses and hashes, glibc trims each copy's heap differently, and copies differ by several percent.
ALIKE = ["setarch", "--addr-no-randomize", "env", "PYTHONHASHSEED=0"]


@dataclass
class Running:
    pid: int
    # Works for so many seconds, and gives the rounds done for each second of CPU time.
    work: Callable[[float], float]


@dataclass
class Subject:
    # Takes a CPU, and a command to start it with.
    start: Callable[[int, Command], contextlib.AbstractContextManager[Running]]
    leak: str  # what a finding must name


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def program(command: Command, leak: str, steps: int = 0) -> Subject:
    @contextlib.contextmanager
    def start(cpu: int, wrapper: Command) -> Iterator[Running]:
        with Target(["taskset", "-c", cpu, *ALIKE, *wrapper, *command]) as target:
            for _ in range(steps):
                target.send()

            def work(seconds: float) -> float:
                target.send(str(seconds))
                return float(target.stdout.expect(r"^rate (\S+)")[1])

            yield Running(target.pid, work)

    return Subject(start, leak)


def python(kind: str, interpreter: Command = (PYTHON,)) -> Subject:
    return program([*interpreter, SCRIPTS / "services.py", kind], rf"services.py:{script_line('services.py', kind)}\b")


@contextlib.contextmanager
def redis(cpu: int, wrapper: Command) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as folder:
        server, socket, pinned = Path(folder, "redis-server"), f"{folder}/socket", ["taskset", "-c", str(cpu)]
        server.symlink_to(shutil.which("redis-check-rdb") or sys.exit("redis-tools is missing"))

        # Not its keys: runs of redis-benchmark can get the same seed, and the later one then adds none.
        def commands() -> int:
            stats = subprocess.check_output(["redis-cli", "-s", socket, "info", "stats"], text=True)
            return int(stats.partition("total_commands_processed:")[2].split()[0])

        def work(seconds: float) -> float:
            commands_before, cpu_before = commands(), cpu_seconds(pid)
            load = ["redis-benchmark", "-s", socket, "-t", "set", "-l", "-r", "1000000000", "-P", "4", "-q"]
            subprocess.run([*pinned, "timeout", str(seconds), *load], stdout=subprocess.DEVNULL, check=False)
            return (commands() - commands_before) / (cpu_seconds(pid) - cpu_before)

        flags = ["--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder]
        with Child([*pinned, *wrapper, server, *flags]) as child:
            pid = int(child.stdout.expect(r"(?i)^(\d+):.*ready to accept")[1])
            yield Running(pid, work)


PYTHON_KINDS = {"SQLite inserts": "sqlite", "Python service": "service", "PyTorch loop": "pytorch"}
PROGRAMS = {
    "Redis": Subject(redis, "dict|sds|zmalloc|Object"),
    **{name: python(kind) for name, kind in PYTHON_KINDS.items()},
}
SUBJECTS = {"malloc/free loop": program(workload("load", "churn"), "planted_leak", steps=1), **PROGRAMS}
