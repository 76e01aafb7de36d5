"""The tracer's outputs, parsed: the JSON report and Prometheus metrics."""

import json
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def names(stack: Json) -> list[str | None]:
    """The functions of a stack, innermost first."""
    return [frame["function"] for frame in stack["frames"]]


def warnings(process: Json) -> str:
    """The warnings about a process, each on a line with its remedy."""
    return "\n".join(f"{warning['message']}; {warning['remedy']}" for warning in process["warnings"])


class Report:
    def __init__(self, path: Path) -> None:
        self.json: Json = json.loads(path.read_text())

    @property
    def process(self) -> Json:
        """The only process."""
        (process,) = self.json["processes"]
        return dict(process)

    def process_with(self, pid: int) -> Json:
        """The only process with this pid."""
        (process,) = [process for process in self.json["processes"] if process["pid"] == pid]
        return dict(process)

    def stacks(self, function: str | None = None, *, pid: int | None = None, view: str = "heap") -> list[Json]:
        return [
            stack
            for stack in self.json["stacks"]
            if stack["view"] == view and pid in (None, stack["pid"]) and (not function or function in names(stack))
        ]

    def stack(self, function: str, *, pid: int | None = None, view: str = "heap") -> Json:
        """The only stack that passes through `function`."""
        found = self.stacks(function, pid=pid, view=view)
        assert len(found) == 1, f"{len(found)} stacks hold {function}: {[names(s) for s in self.stacks()[:10]]}"
        return found[0]

    def live(self, function: str | None = None, *, pid: int | None = None, view: str = "heap") -> tuple[int, int]:
        """Bytes and blocks of the stacks that pass through `function`, or of all."""
        found = self.stacks(function, pid=pid, view=view)
        return sum(stack["live_bytes"] for stack in found), sum(stack["live_count"] for stack in found)

    def lost(self) -> dict[str, int]:
        """The kinds of loss that happened."""
        return {kind: count for kind, count in self.json["lost"].items() if count}


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def values(self, name: str, **labels: object) -> list[float]:
        """The values of the series of one metric that carry these labels."""
        wanted = {(label, str(value)) for label, value in labels.items()}
        return [
            float(value)
            for found, value in re.findall(rf"^{name}(?:\{{(.*)\}})? (\S+)", self.text, re.MULTILINE)
            if wanted <= set(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', found))
        ]
