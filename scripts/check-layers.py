"""Checks that folders depend one way, and that each outside library is kept to its folder: check-layers.py FILE..."""

import re
import sys
from pathlib import Path


def folders_of(root: str) -> list[str]:
    listed = re.findall(r"foreach\(folder ([^)]+)", Path(root, "CMakeLists.txt").read_text())[0]
    return [f"{root}/{name}" for name in listed.split()]


# A folder may include only itself and those before it.
BPF = ["bpf/abi", "bpf/unwind", "bpf/probes", "bpf"]
USERSPACE = ["bpf/abi", *folders_of("userspace")]
# Exporters know of no source, and of userspace only the programs may use them.
FOR_EXPORTERS = [f"userspace/{name}" for name in ("base", "model", "verdicts", "analysis", "recording", "session")]
EXPORTERS = [*FOR_EXPORTERS, *folders_of("exporters")]
FIRST_PROGRAM = USERSPACE.index("userspace/cli")
PROGRAMS = [*EXPORTERS, *USERSPACE]

BPF_SOURCE = ("bpf", "userspace/sources/bpf")
PRIVATE_TO_BPF_SOURCE = re.compile(r"\bLB_(?:SLOT_\w+|VIEW_SLOTS)|\blb_view_slot|\bkViewSlots|\bslot_of\b")

LIBRARIES = {
    "bpf/libbpf.h": "userspace/sources/bpf/kernel",
    "bpf/bpf.h": "userspace/sources/bpf/kernel",
    "sqlite3.h": "userspace/recording",
    "microhttpd.h": "exporters/http",
    "curl/curl.h": "exporters/push",
    "curses.h": "exporters/screen",
    "CLI/CLI.hpp": "userspace/cli",
}


def allowed_for(folder: str) -> list[str]:
    for order in (BPF, USERSPACE[:FIRST_PROGRAM], EXPORTERS, PROGRAMS):
        if folder in order:
            return order[: order.index(folder) + 1]
    return []


def problems_in(source: Path) -> list[str]:
    folder = str(source.parent)
    if not allowed_for(folder):
        return [f"{source}: {folder} has no place in the order of {__file__}"]
    problems = []
    if not folder.startswith(BPF_SOURCE) and (slot := PRIVATE_TO_BPF_SOURCE.search(source.read_text())):
        problems.append(f"{source}: {slot[0]} is private to the BPF source")
    for name in re.findall(r'^#include [<"](.+)[>"]', source.read_text(), re.MULTILINE):
        header = next((path for root in (".", "userspace", "bpf") if (path := Path(root, name)).is_file()), None)
        if LIBRARIES.get(name, folder) != folder or (header and str(header.parent) not in allowed_for(folder)):
            problems.append(f"{source}: {folder} may not include {name}")
    return problems


sources = [Path(name) for name in sys.argv[1:] if name.endswith((".c", ".cpp", ".h"))]
sys.exit("\n".join(problem for source in sources for problem in problems_in(source)) or 0)
