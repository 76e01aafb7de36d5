"""The Python interpreters and scripts that tests and benchmarks trace, and the Python frames of their stacks."""

import os
from pathlib import Path

from live.children import Child
from live.harness import ROOT
from live.report import Json

TOOLS = Path(os.environ.get("LIVEBYTES_TOOLS", Path.home() / ".cache/livebytes"))
DEBIAN = "/usr/bin/python3"
SCRIPTS = ROOT / "tests/workloads/python"


def listed_in(variable: str) -> list[str]:
    """Paths, separated by colons."""
    return [path for path in os.environ.get(variable, "").split(":") if path]


PYTHONS = [DEBIAN, *(f"{TOOLS}/python-{v}/bin/python3" for v in ("3.8", "3.14")), *listed_in("LIVEBYTES_PYTHONS")]
TORCH_PYTHONS = [DEBIAN, *listed_in("LIVEBYTES_TORCH_PYTHONS")]


def installation(python: str) -> str:
    return Path(python).parents[1].name


def script_line(script: str, marker: str) -> int:
    """The number of the line of a script that ends in `# line: MARKER`."""
    lines = (SCRIPTS / script).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# line: {marker}"))


def python_frames(stack: Json, key: str) -> list[object]:
    """One field of each Python frame, innermost first."""
    return [frame[key] for frame in stack["frames"] if frame["kind"] == "python"]


def ask(trainer: Child, request: str) -> str:
    """Has train.py run one of its functions."""
    trainer.send(request)
    return trainer.stdout.expect(r"^result (\S+)")[1]
