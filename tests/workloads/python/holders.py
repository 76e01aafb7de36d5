"""Keeps objects in each way that a holder can be written, then prints how many of each type the collector knows."""

import asyncio
import collections
import functools
import gc
import json
import sys
import threading

COUNT = int(sys.argv[1]) if sys.argv[1:] else 3000
# Made as the program runs, so that it is in no code.
SECRET = "hunter" + str(len(sys.argv) + 40)


def kind(name):
    return type(name, (), {"__init__": lambda self: setattr(self, "text", "x" * 40 + str(id(self)))})


def many(name):
    made = kind(name)
    return [made() for _ in range(COUNT)]


class Store:
    shared = many("InClass")

    def __init__(self):
        self.rows = many("InAttribute")
        setattr(self, SECRET, many("InNamelessAttribute"))

    @functools.lru_cache(maxsize=None)  # noqa: B019, UP033
    def lookup(self, number):
        return self.cached()

    def size(self):
        return len(self.shared)


class Slotted:
    __slots__ = ("items",)


class Trainer:
    def __init__(self):
        self.history = many("InHistory")


def remember(value, seen=[]):  # noqa: B006
    seen.append(value)


def counter():
    tally = many("InClosure")
    return lambda: len(tally)


def produce():
    pending = kind("InGenerator")
    batch = [pending() for _ in range(COUNT)]
    yield
    yield batch


async def wait_for(future, made):
    payload = made()
    await future
    return payload


async def handle(future, made):
    await wait_for(future, made)


def run_tasks():
    loop = asyncio.new_event_loop()
    made = kind("InCoroutine")
    for _ in range(COUNT):
        WAITERS.append(loop.create_future())
        loop.create_task(handle(WAITERS[-1], made))  # noqa: RUF006
    loop.run_until_complete(asyncio.sleep(0))


def make_garbage():
    for each in many("InCycle"):
        each.me = each


def work(ready):
    scratch = many("InThread")
    ready.set()
    threading.Event().wait()
    return scratch


def main():
    trainer = Trainer()
    ready = threading.Event()
    threading.Thread(target=work, args=(ready,), daemon=True).start()
    ready.wait()
    gc.collect()
    gc.disable()
    make_garbage()
    counts = collections.Counter(type(each).__name__ for each in gc.get_objects())
    print("counts", json.dumps(counts), flush=True)
    print("ready", flush=True)
    sys.stdin.readline()
    return trainer


CACHE = {SECRET + str(number): each for number, each in enumerate(many("InGlobal"))}
STORE = Store()
Store.cached = kind("InLruCache")
SLOTTED = Slotted()
SLOTTED.items = many("InSlot")
WAITERS = []
# Its array begins as an object would, with a low address and a type.
TYPED = [None, bytes, None, None, many("InOddList")]
GENERATORS = [produce()]
count = counter()
globals()[SECRET] = many("InNamelessGlobal")
for number, value in enumerate(many("InDefault")):
    STORE.lookup(number)
    remember(value)
del value
next(GENERATORS[0])
run_tasks()
main()
