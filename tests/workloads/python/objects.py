"""`objects.py SCENARIO [leaks]` builds a heap, says "ready", and works until its input ends."""

import collections
import ctypes
import select
import sys

LEAKS = "leaks" in sys.argv
RECENT = collections.OrderedDict()
HISTORY = []
MIB = 1 << 20


class Visit:
    def __init__(self, number):
        self.path = "/pages/" + "p" * 200 + str(number)


def requests():
    """Its temporaries and its full cache have the very types and sizes of its leak."""
    for number in range(1 << 60):
        for other in range(20):
            scratch = {"id": other, "text": "t" * 207 + str(number)}
        RECENT[number] = {"id": number, "text": "r" * 207 + str(number)}
        if len(RECENT) > 2000:
            RECENT.popitem(last=False)
        entry = {"id": number, "text": "h" * 207 + str(number)}  # line: entry
        if LEAKS:
            HISTORY.append(entry)
        if number % 10 == 0 and number > 2000:
            yield scratch


def arrays():
    global ARRAYS, BYTES, TENSORS
    import numpy as np
    import torch

    ARRAYS = {"views": [np.ones(MIB)[1:] for _ in range(3)]}
    BYTES = [bytes(MIB) + b"." for _ in range(5)]
    TENSORS = [torch.ones(MIB) for _ in range(7)]
    while True:
        yield


def tables():
    global TABLES, FRAMES
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    TABLES = [pa.table({"x": pc.add(pa.array(np.arange(MIB)), 1)}) for _ in range(5)]
    FRAMES = [pd.DataFrame(np.ones((MIB, 2))) for _ in range(3)]
    while True:
        yield


def summed_losses():
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(64, 512), torch.nn.ReLU(), torch.nn.Linear(512, 64))
    total = 0
    for number in range(1 << 60):
        total = total + model(torch.ones(16, 64)).mean()
        for _ in range(10 if number > 300 else 0):
            yield


def extra_references():
    for number in range(20_000):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(Visit(number)))
    while True:
        yield


def lost_buffers():
    for _ in range(20):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([[bytearray(MIB)]]))
    while True:
        yield


def few_survivors():
    HISTORY.extend([Visit(number) for number in range(200_000)][::200])
    while True:
        yield


def reused_blocks():
    """A global's instances and containers get blocks that were full of pointers to a local."""
    own = [bytearray(1000) for _ in range(1000)]
    for length in range(1, 70):
        copies = [[own] * length for _ in range(400)]
        del copies[::2]
        # The rest keep the freed ones from being merged or given back.
        for copy in copies:
            copy[:] = [None] * length
        RECENT[length] = copies
    for number in range(100):
        visit, queue, marks = Visit(number), collections.deque([own, None, own]), set(range(10))
        visit.owner = None
        queue.pop(), queue.popleft()
        HISTORY.append((visit, queue, marks, list(iter([None] * 5))))
    del visit, queue, marks
    while True:
        yield


def run(work):
    next(work)
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        next(work)


run(globals()[sys.argv[1]]())
