"""The floor under any uprobe tracer: livebytes' probes, with an empty program."""

import contextlib
from collections.abc import Iterator, Sequence

from live.children import Child
from live.harness import BUILD, Target


@contextlib.contextmanager
def attach(pids: Sequence[int]) -> Iterator[Child]:
    with Target([BUILD / "tests/bench/floor", *pids]) as floor:
        yield floor
        floor.finish()
