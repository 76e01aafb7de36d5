"""Memory cgroups below the caller's own, of either version."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from live.children import Command


@dataclass
class MemoryCgroup:
    folder: Path
    is_version_1: bool

    @property
    def enter(self) -> Command:
        """The start of a command that runs in it."""
        return ["sh", "-c", f'echo $$ > {self.folder}/cgroup.procs && exec "$@"', "sh"]

    def figures(self) -> dict[str, int]:
        words = (self.folder / "memory.stat").read_text().split()
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def charged(self, view: str) -> int:
        """The kernel's own figure for what a view counts."""
        figures = self.figures()
        if view == "shared":
            return figures["shmem"]
        if view == "cache":
            return figures["cache" if self.is_version_1 else "file"] - figures["shmem"]
        if self.is_version_1:
            return int((self.folder / "memory.kmem.usage_in_bytes").read_text())
        return int((self.folder / "memory.current").read_text()) - figures["anon"] - figures["file"]

    def unreclaimable_bytes(self) -> int:
        figures = self.figures()
        usage = int((self.folder / ("memory.usage_in_bytes" if self.is_version_1 else "memory.current")).read_text())
        return usage - figures["cache" if self.is_version_1 else "file"] + figures["shmem"]


@contextlib.contextmanager
def memory_cgroup(limit: int) -> Iterator[MemoryCgroup]:
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent, setting = (f"memory{own['memory']}", "limit_in_bytes") if "memory" in own else (own[""][1:], "max")
    folder = Path("/sys/fs/cgroup", parent, f"lb{secrets.token_hex(6)}")
    folder.mkdir()
    try:
        if not (folder / f"memory.{setting}").exists():
            raise PermissionError("this cgroup cannot give its children a memory limit")
        (folder / f"memory.{setting}").write_text(str(limit))
        yield MemoryCgroup(folder, "memory" in own)
    finally:
        # Killed processes take a moment to leave.
        deadline = time.monotonic() + 10
        while (folder / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.05)
        folder.rmdir()
