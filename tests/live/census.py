"""Runs livebytes inspect, and reads what it and the heap workloads say."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from live.children import TIMEOUT, Child, Command, eventually
from live.harness import LIVEBYTES, Target
from live.report import Json, Report


@dataclass
class Inspection:
    report: Report
    stdout: str
    stderr: str

    def rows(self, **fields: object) -> list[Json]:
        rows = self.report.stacks(view="objects")
        return [row for row in rows if all(row[name] == value for name, value in fields.items())]

    def total(self, **fields: object) -> tuple[int, int]:
        """Bytes and blocks."""
        return total_of(self.rows(**fields))

    @property
    def findings(self) -> list[Json]:
        return list(self.report.json["findings"])

    @property
    def kinds(self) -> list[str]:
        return [finding["kind"] for finding in self.findings]


def total_of(rows: Iterable[Json]) -> tuple[int, int]:
    listed = list(rows)
    return sum(row["live_bytes"] for row in listed), sum(row["live_count"] for row in listed)


def inspect(*arguments: object, status: int = 0, prefix: Command = ()) -> Inspection:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        output = Path(folder, "report.json")
        words = [str(word) for word in (*prefix, LIVEBYTES, "inspect", "-o", output, *arguments)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT, check=False)
        assert done.returncode == status, done.stderr
        return Inspection(Report(output), done.stdout, done.stderr)


def said(lines: Child | str, name: str) -> int:
    """The last number of this name that a workload has printed."""
    text = lines if isinstance(lines, str) else "".join(lines.stdout.lines)
    return int(re.findall(rf"^{name} (\d+)", text, re.MULTILINE)[-1])


def wait_until_idle(target: Child) -> None:
    def states() -> set[str]:
        threads = Path(f"/proc/{target.pid}/task").iterdir()
        return {(thread / "stat").read_text().rpartition(") ")[2][0] for thread in threads}

    eventually(states, lambda found: found == {"S"})


def start_worker(target: Child) -> None:
    """Takes a scenario of heaps.c from `ready` to where its second thread has done its part."""
    target.send()
    eventually(lambda: set(target.stdout.lines), lambda lines: {"started\n", "worked\n"} <= lines)
    target.send()


def planted(program: Command, count: int = 2000) -> Target:
    """The scenario of that name, at its end."""
    target = Target([*program, "planted", count])
    start_worker(target)
    target.stdout.expect("^done$")
    wait_until_idle(target)
    return target


def crash(target: Child, folder: Path) -> Path:
    """Lets a workload that was started by `dumping` go on to its crash. Returns the core."""
    assert target.finish() < 0
    (core,) = folder.glob("core*")
    return core


def dumping(folder: Path) -> Command:
    """Goes before a command, so that its core is left in the folder."""
    return ["sh", "-c", 'cd "$0" && ulimit -c unlimited && exec "$@"', folder]


def gcore(target: Child, folder: Path) -> Path:
    subprocess.run(["gcore", "-o", folder / "gcore", str(target.pid)], check=True, capture_output=True)
    return folder / f"gcore.{target.pid}"
