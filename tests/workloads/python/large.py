"""`large.py idle|busy` has 1 GiB in 5 million objects. At a line of input, it times a walk of them from inside."""

import gc
import select
import sys
import time


class Session:
    def __init__(self, number):
        self.name = f"{number:0320}"
        self.cart = [bytes(470) + b".", number + 0.5]


def walk():
    """As tools that run inside a process do."""
    began = time.monotonic()
    seen, level = set(), gc.get_objects()
    while level:
        new = {id(each): each for each in level if id(each) not in seen}
        seen.update(new)
        sum(map(sys.getsizeof, new.values()))
        level = gc.get_referents(*new.values())
    print("walk", time.monotonic() - began, flush=True)


COUNT = 1_000_000
SESSIONS = [Session(number) for number in range(COUNT)]
print("ready", flush=True)
number = 0
while not select.select([sys.stdin], [], [], 0 if sys.argv[1] == "busy" else None)[0]:
    number += 7919
    SESSIONS[number % COUNT] = Session(number)
walk()
