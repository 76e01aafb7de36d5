"""Checks that folders depend one way, and that each outside library is kept to its folder: check-layers.py FILE..."""

import re
import sys
from pathlib import Path

# A folder may include only itself and those before it.
BPF = ["bpf/abi", "bpf/unwind", "bpf/probes", "bpf"]
SHARED = ["bpf/abi", "userspace/base", "userspace/model"]
EXPORTERS = [*SHARED, "exporters/prometheus", "exporters", "exporters/http"]
BUILT = re.findall(r"foreach\(folder ([^)]+)", Path("userspace/CMakeLists.txt").read_text())[0].split()
PROGRAMS = [*EXPORTERS, *(f"userspace/{name}" for name in BUILT)]
# Of userspace, only the programs may use the exporters.
USERSPACE = [folder for folder in PROGRAMS[: PROGRAMS.index("userspace/cli")] if not folder.startswith("exporters")]

LIBRARIES = {
    "bpf/libbpf.h": "userspace/kernel",
    "bpf/bpf.h": "userspace/kernel",
    "sqlite3.h": "userspace/recording",
    "microhttpd.h": "exporters/http",
    "CLI/CLI.hpp": "userspace/cli",
}


def allowed_for(folder: str) -> list[str]:
    for order in (BPF, EXPORTERS, USERSPACE, PROGRAMS):
        if folder in order:
            return order[: order.index(folder) + 1]
    return []


def problems_in(source: Path) -> list[str]:
    folder = str(source.parent)
    if not allowed_for(folder):
        return [f"{source}: {folder} has no place in the order of {__file__}"]
    problems = []
    for name in re.findall(r'^#include [<"](.+)[>"]', source.read_text(), re.MULTILINE):
        header = next((path for root in (".", "userspace", "bpf") if (path := Path(root, name)).is_file()), None)
        if LIBRARIES.get(name, folder) != folder or (header and str(header.parent) not in allowed_for(folder)):
            problems.append(f"{source}: {folder} may not include {name}")
    return problems


sources = [Path(name) for name in sys.argv[1:] if name.endswith((".c", ".cpp", ".h"))]
sys.exit("\n".join(problem for source in sources for problem in problems_in(source)) or 0)
