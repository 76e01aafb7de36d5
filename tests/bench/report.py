"""The time and memory that `report` takes on large recordings, made from the documented schema."""

import contextlib
import json
import os
import random
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from bench.table import Table, against
from live.harness import LIVEBYTES, ROOT

STACKS = 100_000
FRAMES = 20_000
DEPTH = 20
CHANGES = 1000  # stacks that change at each snapshot


def generate(path: Path, snapshots: int) -> None:
    pick = random.Random(1)
    with (
        contextlib.closing(sqlite3.connect(f"file:{ROOT}/tests/fixtures/version-1.db?mode=ro", uri=True)) as fixture,
        contextlib.closing(sqlite3.connect(path)) as db,
    ):
        db.executescript("PRAGMA application_id = 0x4c564259; PRAGMA user_version = 1; PRAGMA synchronous = OFF")
        for (sql,) in fixture.execute("SELECT sql FROM sqlite_master WHERE type = 'table'"):
            db.execute(sql)
        db.execute("INSERT INTO modules (id, name) VALUES (1, 'server')")
        db.execute("INSERT INTO views VALUES (1, 0, 0, 'heap', 0)")
        db.execute("INSERT INTO processes (snapshot, id, gone, pid, comm) VALUES (1, 1, 0, 42, 'server')")
        db.executemany(
            "INSERT INTO frames VALUES (?, 'native', ?, ?, ?, 1, ?, 0)",
            ((n, f"service::Part{n}::handle(int)", f"part{n}.cpp", n, n) for n in range(1, FRAMES + 1)),
        )
        db.executemany(
            "INSERT INTO paths VALUES (?, ?)",
            ((n, json.dumps(pick.choices(range(1, FRAMES + 1), k=DEPTH))) for n in range(STACKS)),
        )
        for snapshot in range(1, snapshots + 1):
            db.execute("INSERT INTO snapshots (id, time_ns) VALUES (?, ?)", (snapshot, snapshot * 10**9))
            changed = range(STACKS) if snapshot == 1 else sorted(pick.sample(range(STACKS), CHANGES))
            db.executemany(
                "INSERT INTO stacks VALUES (?1, ?2, 0, 1, 'heap', ?2, ?3, 1, ?3, 1, NULL, '', NULL, 0, 0, 1)",
                ((snapshot, n, pick.getrandbits(16)) for n in changed),
            )
        db.commit()


def cost(snapshots: int) -> tuple[float, float]:
    """CPU seconds, and MiB at the peak."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.db"
        generate(path, snapshots)
        with subprocess.Popen([LIVEBYTES, "report", path], stdout=subprocess.PIPE, text=True) as report:
            assert report.stdout and "heap: 3.0" in report.stdout.read()
            _, status, usage = os.wait4(report.pid, 0)
        assert status == 0
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure() -> Table:
    small, large = cost(1000), cost(10_000)
    return Table(
        f"report on {STACKS:,} stacks of {DEPTH} frames, {CHANGES:,} of which change at each snapshot",
        ["Snapshots", "CPU seconds", "Target", "MiB", "Target"],
        [
            [count, f"{seconds:.2f}", against(seconds, most_seconds), f"{mib:.0f}", against(mib, most_mib)]
            for count, (seconds, mib), (most_seconds, most_mib) in [
                ("1,000", small, (3, 500)),
                ("10,000", large, (10 * small[0], 10 * small[1])),
            ]
        ],
    )
