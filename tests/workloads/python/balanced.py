"""Allocates below DEPTH functions that have lain untouched while NUMA balancing hid their pages."""

import re
import sys
import threading
from pathlib import Path

DEPTH = int(sys.argv[1])
kept = []


def scans():
    return int(re.search(r"numa_scan_seq\s+:\s+(\d+)", Path("/proc/self/sched").read_text())[1])


def innermost():
    before = scans()
    while scans() < before + 2:
        sum(range(100_000))
    input("ready\n")
    kept.append(bytes(8 << 20) + b"x")
    input("done\n")


# Each calls the next through C, on its last line. The first has a table of lines that takes several pages.
for level in range(DEPTH):
    callee = f"level_{level + 1}" if level + 1 < DEPTH else "innermost"
    padding = "    _ = 1\n" * (3000 if level == 0 else level)
    exec(compile(f"def level_{level}():\n{padding}    next(iter({callee}, 0))", f"file_{level}.py", "exec"))

# The kernel spares the local pages of a process that has one thread.
threading.Thread(target=threading.Event().wait, daemon=True).start()
globals()["level_0"]()
