"""Keeps small objects, one kind on each line, between temporaries. Under tracemalloc, prints their bytes."""

import collections
import gc
import json
import sys
import tracemalloc

COUNT = 5000
Point = collections.namedtuple("Point", "x y")


class Record:
    def __init__(self, number):
        self.first = self.second = number is None


class Slotted:
    __slots__ = ("value",)


def generate():
    yield


def make(rows):
    for number, row in enumerate(rows):
        scratch = str(number * 1000).encode("latin-1") + b"abc"  # line: temporary
        row[0] = "x" * 200 + str(number)
        row[1] = number * 1.5
        row[2] = number + (1 << 40)
        scratch = {"id": [scratch], "pair": (number, scratch)}  # line: temporaries
        row[3] = {"id": None, "name": None}
        row[4] = (row, None, row)
        row[5] = [None, row]
        row[6] = Record(number)
        row[7] = Slotted()
        row[8] = b"y" * (40 + number % 50)
        row[9] = {None}
        row[10] = "\u00e9\u6570" * (5 + number % 7)
        row[11] = generate()
        row[12] = rows.append
        row[13] = complex(number, 1)
        scratch = None


ROWS = [[None] * 14 for _ in range(COUNT)]
# The first instances of a class are larger.
WARM = [Record(0) for _ in range(100)]
gc.disable()
print("ready", flush=True)
sys.stdin.readline()
if "tracemalloc" in sys.argv:
    tracemalloc.start()
make(ROWS)
if tracemalloc.is_tracing():
    lines = tracemalloc.take_snapshot().statistics("lineno")
    print(json.dumps({line.traceback[0].lineno: line.size for line in lines if line.traceback[0].filename == __file__}))
print("done", flush=True)
sys.stdin.readline()
