"""Keeps large blocks from many kinds of code. Under `-X tracemalloc`, prints their lines and bytes."""

import ctypes
import json
import sysconfig
import tracemalloc

keep = ctypes.pythonapi.PyMem_RawMalloc
kept = []


class Cache:
    def remember(self):
        def größe_数():
            keep(101_000)

        größe_数()


def produce():
    keep(102_000)
    yield
    keep(103_000)
    yield


def delegate():
    yield from produce()


async def wait():
    keep(104_000)


def key(item):
    return keep(105_000)


def loop():
    # Long enough for the interpreter to specialise it.
    for _ in range(200):
        keep(
            1000,
        )
    try:
        wait().send(None)
    except StopIteration:
        keep(106_000)


Cache().remember()
list(delegate())
sorted([1, 2], key=key)
loop()
[keep(107_000) for _ in range(2)]
# Free-threaded builds take objects from their own mimalloc.
if not sysconfig.get_config_var("Py_GIL_DISABLED"):
    kept.append(bytes(108_000))

if tracemalloc.is_tracing():
    sites = {}
    for block in tracemalloc.take_snapshot().traces:
        if block.size >= 1000 and block.traceback[-1].filename == __file__:
            lines = tuple(frame.lineno for frame in reversed(block.traceback))
            sites[lines] = sites.get(lines, 0) + block.size
    print(json.dumps([site for site in sites.items() if site[1] > 100_000]))
