"""Each line of input starts a worker of 10 MiB, or ends it. The parent holds many small blocks, a line each."""

import os
import sys


def work(started, ended):
    cache = bytearray(b"x") * (10 << 20)
    os.write(started, b".")
    os.read(ended, 1)
    os._exit(len(cache) == 0)


crumbs = [None] * 2000
exec(compile("\n".join(f"crumbs[{line}] = bytes(1000)" for line in range(len(crumbs))), "crumbs.py", "exec"))
started, ended = os.pipe(), os.pipe()
for _ in sys.stdin:
    if (worker := os.fork()) == 0:
        work(started[1], ended[0])
    os.read(started[0], 1)
    print("worker", worker, flush=True)
    sys.stdin.readline()
    os.write(ended[1], b".")
    os.waitpid(worker, 0)
