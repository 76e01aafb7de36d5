"""Steady loads on real servers: requests, a full cache that turns over, and a leak of like blocks.
`loads.py NAME FOLDER LEAKS` says `second N` after each second's work, and `pid N` if one process has them."""

import itertools
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.servers import order_from, wait_for

TICKS_A_SECOND = 50


def paced() -> Iterator[int]:
    began = time.monotonic()
    for tick in itertools.count(1):
        yield tick
        if tick % TICKS_A_SECOND == 0:
            print(f"second {tick // TICKS_A_SECOND}", flush=True)
        time.sleep(max(began + tick / TICKS_A_SECOND - time.monotonic(), 0))


def load_redis(folder: Path, leaks: bool) -> None:
    """The leak is a hash that gains a field for some of the requests."""
    keys, chance = 500_000, random.Random(1)
    wait_for(folder / "socket")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(folder / "socket"))
        replies = connection.makefile("rb")

        def send(commands: list[str]) -> None:
            connection.sendall("".join(f"{command}\r\n" for command in commands).encode())
            for _ in commands:
                replies.readline()

        def value() -> str:
            return f"{chance.getrandbits(64):016x}" + "v" * 284

        def requests(tick: int, count: int) -> Iterator[str]:
            for number in range(count):
                yield f"set page:{chance.randrange(keys)} {value()}"
                yield f"publish events {value()}"
                yield f"strlen page:{chance.randrange(keys)}"
                if number % 10 == 0:
                    yield f"hset sessions s:{tick if leaks else tick % 50}:{number} {value()}"

        for first in range(0, keys, 1000):
            send([f"set page:{key} {value()}" for key in range(first, first + 1000)])
        connection.sendall(b"info server\r\n")
        info = replies.read(int(replies.readline()[1:]) + 2).decode()
        print("pid", info.partition("process_id:")[2].split()[0], flush=True)
        for tick in paced():
            send(list(requests(tick, 200)))


def load_postgres(folder: Path, leaks: bool) -> None:
    """The cache is prepared statements, and the leak is cursors that are never closed."""
    statements, chance = 3000, random.Random(1)
    wait_for(folder / ".s.PGSQL.5432")
    time.sleep(2)
    psql = ["psql", "-qAt", "-h", str(folder), "-U", "nobody", "postgres"]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:

        def ask(sql: str) -> str:
            """For statements of which only the last prints."""
            assert client.stdin and client.stdout
            print(sql, file=client.stdin, flush=True)
            return client.stdout.readline().strip()

        def query() -> str:
            return f"select count(*) from pg_class where oid = {chance.randrange(10_000)}"

        for number in range(statements):
            ask(f"prepare s{number} as {query()}; execute s{number};")
        print("pid", ask("select pg_backend_pid();"), flush=True)
        for tick in paced():
            number = chance.randrange(statements)
            ask(f"deallocate s{number}; prepare s{number} as {query()}; execute s{number};")
            for _ in range(10):
                ask(f"{query()};")
            if tick % 2 == 0:
                ask(f"declare c{tick} cursor with hold for {query()}; {'' if leaks else f'close c{tick};'} select 1;")


def load_fastapi(folder: Path, leaks: bool) -> None:
    order = order_from(folder)
    for tick in paced():
        for number in range(6):
            order(tick * 6 + number, leaks)


if __name__ == "__main__":
    loads = {"redis": load_redis, "postgres": load_postgres, "fastapi": load_fastapi}
    loads[sys.argv[1]](Path(sys.argv[2]), sys.argv[3] == "1")
