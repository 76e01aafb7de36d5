"""The floor under any uprobe tracer: livebytes' probes, with an empty program."""

import contextlib
from collections.abc import Iterator, Sequence

from live.children import Child
from live.harness import BUILD, Target


@contextlib.contextmanager
def attach(mode: str, pids: Sequence[int]) -> Iterator[Child]:
    """floor.cpp has the modes."""
    with Target([BUILD / "tests/bench/floor", mode, *pids]) as floor:
        yield floor
        floor.finish()
