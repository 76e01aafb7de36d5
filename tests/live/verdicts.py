"""The findings of every snapshot of a recording, and programs whose right verdicts are known."""

import contextlib
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from live.children import Command
from live.harness import workload
from live.pythons import DEBIAN, SCRIPTS, script_line
from live.report import Json

GROWTH = ("growth", "cgroup_growth")


@dataclass
class Moment:
    unix_seconds: float
    findings: list[Json]  # each has the columns of the recording's table, its `pid` and its `cgroup_path`


def moments_of(recording: Path) -> list[Moment]:
    with contextlib.closing(sqlite3.connect(recording)) as database:
        database.row_factory = sqlite3.Row
        pids = dict(database.execute("select id, pid from processes where not gone").fetchall())
        paths = dict(database.execute("select id, path from cgroups where not gone").fetchall())
        cgroups = dict(database.execute("select id, cgroup from processes where cgroup not null").fetchall())
        current: dict[int, Json] = {}
        moments = []
        for snapshot in database.execute("select * from snapshots order by id").fetchall():
            for row in database.execute("select * from findings where snapshot = ?", (snapshot["id"],)):
                path = paths.get(row["cgroup"] or cgroups.get(row["process"]), "")
                current[row["id"]] = {**row, "pid": pids.get(row["process"]), "cgroup_path": path}
            findings = [finding for finding in current.values() if not finding["gone"]]
            moments.append(Moment((snapshot["started_unix_ns"] + snapshot["time_ns"]) / 1e9, findings))
        return moments


def named_line(finding: Json) -> str | None:
    """The code that a growth finding blames."""
    is_named = finding["kind"] == "growth" and finding["basis"] != "unattributed"
    return (
        re.split(" keeps growing| through |,? grows? by", finding["message"])[0].rpartition("made at ")[2]
        if is_named
        else None
    )


@dataclass(frozen=True)
class Program:
    """It says `ready` once it works, and begins to leak at a line of input, if it is sent one."""

    name: str
    command: Command
    culprit: str = "^$"  # matches each line that may be named
    warm_up: float = 0  # the seconds after `ready` in which it really grows
    views: str = ""  # to trace, if not the defaults

    def is_wrong(self, finding: Json) -> bool:
        """None of these programs has freed memory that it will not use again."""
        if finding["kind"] == "unreachable" and finding["basis"] == "inferred":
            loser = finding["message"].partition(" made ")[0]
            return self.name not in loser and not re.search(self.culprit, loser)
        line = named_line(finding)
        return finding["kind"] == "retention" or (line is not None and not re.search(self.culprit, line))


def shape(name: str, number: int = 0, culprit: str = "", warm_up: float = 0, views: str = "") -> Program:
    title = f"{name} {number}" if number else name
    title += " with the kernel view" if views else ""
    return Program(title, workload("shapes", name, number), rf"^({culprit or name}) \(", warm_up, views)


def at_lines(script: str, *marks: str) -> str:
    return f"^{script}:({'|'.join(str(script_line(script, mark)) for mark in marks)})$"


def python_shape(name: str, leaks: bool = True, warm_up: float = 0) -> Program:
    culprit = at_lines("shapes.py", name) if leaks else "^$"
    return Program(f"{name}.py", [DEBIAN, SCRIPTS / "shapes.py", name], culprit, warm_up)
