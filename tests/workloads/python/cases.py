"""`cases.py SCENARIO [ARGUMENT]` runs one scenario between the steps "ready" and "done"."""

import ctypes
import os
import sys
import threading

keep = ctypes.CDLL(None).malloc
kept = []


def step(name):
    print(name, flush=True)
    sys.stdin.readline()


def simple():
    keep(123_456)  # line: simple


def released_gil(path):
    started, resume = os.pipe(), os.pipe()

    def in_c():
        ctypes.CDLL(path).keep_when_resumed(started[1], resume[0], 123_456)

    thread = threading.Thread(target=in_c)
    thread.start()
    os.read(started[0], 1)
    # Calls through PyDLL keep the GIL.
    holding = ctypes.PyDLL(None)
    holding.write(resume[1], b"x", 1)
    holding.read(started[0], ctypes.create_string_buffer(1), 1)
    thread.join()


def native_thread(path):
    ctypes.PyDLL(path).wait_for_native_thread(123_456)


class Rare:
    def allocate(self, *_):
        keep(123_456)
        return self

    __pos__ = __invert__ = __matmul__ = __imatmul__ = __ixor__ = __ipow__ = __delitem__ = __delattr__ = allocate


def rare_instructions():
    rare = Rare()
    kept.append(+rare)
    kept.append(~rare)
    kept.append(rare @ rare)
    rare @= rare
    rare ^= rare
    rare **= rare
    del rare[0]
    del rare.name


def discarded_functions():
    for number in range(50):
        scope = {"keep": keep}
        exec(f"def made_{number}(): keep(1 << 20)", scope)
        scope[f"made_{number}"]()
        scope.clear()


def drop(count):
    return len([bytes(100) for _ in range(count)])


def subinterpreters():
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters

    def source(name):
        return f"def {name}(): return bytes(123_423)\nkept = {name}()"

    first, second = interpreters.create(), interpreters.create()
    kept.extend([first, second])
    interpreters.run_string(first, source("in_first"))
    thread = threading.Thread(target=interpreters.run_string, args=(second, source("in_second")))
    thread.start()
    thread.join()
    kept.append({})
    exec(source("in_main"), kept[-1])
    step("made")
    os._exit(0)


def refill(slots):
    for index in range(len(slots)):
        slots[index] = bytes(100)  # line: refill


def few_objects():
    for _ in range(300):
        kept.append(bytes(100))


def pools(count):
    kept.extend([None] * 20_000)
    drop(int(count))
    refill(kept)


step("ready")
globals()[sys.argv[1]](*sys.argv[2:])
step("done")
