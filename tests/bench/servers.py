"""Real servers for the scorecard. `servers.py NAME FOLDER` is the client that keeps one busy: it says `ready`, and at a
line of input it begins to make the server grow."""

import itertools
import json
import os
import resource
import select
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
NGINX_CONNECTIONS = 16000


def ticks() -> Iterator[tuple[int, bool]]:
    """Each number comes with whether to leak."""
    print("ready", flush=True)
    leaking = False
    for tick in itertools.count():
        if select.select([sys.stdin], [], [], 0.02)[0]:
            if not sys.stdin.readline():
                return
            leaking = True
        yield tick, leaking


def wait_for(path: Path) -> None:
    while not path.exists():
        time.sleep(0.05)


def use_redis(folder: Path) -> None:
    wait_for(folder / "socket")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(folder / "socket"))
        replies = connection.makefile()
        for tick, leaking in ticks():
            keys = [f"{tick if leaking else tick % 20}:{number}" for number in range(20)]
            connection.sendall("".join(f"set {key} {'x' * 1000}\r\n" for key in keys).encode())
            for _ in keys:
                replies.readline()


def use_postgres(folder: Path) -> None:
    wait_for(folder / ".s.PGSQL.5432")
    time.sleep(1)
    psql = ["psql", "-qAt", "-h", str(folder), "-U", "nobody", "postgres"]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdin and client.stdout
        for tick, leaking in ticks():
            statement = f"prepare s{tick} as select count(*) from pg_class where oid > {tick}; execute s{tick};"
            print(statement, "" if leaking else f"deallocate s{tick};", file=client.stdin, flush=True)
            client.stdout.readline()


def use_nginx(folder: Path) -> None:
    """A client that leaks never ends its long requests."""
    wait_for(folder / "socket")
    resource.setrlimit(resource.RLIMIT_NOFILE, (NGINX_CONNECTIONS, NGINX_CONNECTIONS))
    unfinished = []
    for _, leaking in ticks():
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(folder / "socket"))
        connection.sendall(f"GET / HTTP/1.0\r\nCookie: {'x' * 7000}\r\n".encode())
        if leaking:
            unfinished.append(connection)
            continue
        with connection:
            connection.sendall(b"\r\n")
            assert connection.makefile("rb").read().startswith(b"HTTP/1.1 204")


def order_from(folder: Path) -> Callable[[int, bool], None]:
    """Places an order with the FastAPI service, on a connection of its own, so that each worker gets some."""
    wait_for(folder / "socket")

    def order(number: int, leaks: bool) -> None:
        body = json.dumps({"id": number, "items": [(number + item) % 1000 for item in range(6)], "leaks": leaks})
        headers = f"Host: shop\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(folder / "socket"))
            connection.sendall(f"POST /orders HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")

    return order


def use_fastapi(folder: Path) -> None:
    order = order_from(folder)
    for number in range(1000):
        order(number, False)
    for tick, leaking in ticks():
        for number in range(8):
            order(tick * 8 + number, leaking)


def fastapi(folder: Path, workers: int = 1) -> list[str]:
    scripts = Path(__file__).parents[1] / "workloads/python"
    gunicorn = [f"{os.environ['LIVEBYTES_TOOLS']}/web/bin/python3", "-B", "-m", "gunicorn", "--preload"]
    flags = ["--workers", str(workers), "--worker-class", "uvicorn.workers.UvicornWorker", "--log-level", "warning"]
    return [*gunicorn, *flags, "--bind", f"unix:{folder}/socket", "--pythonpath", str(scripts), "web:app"]


def redis(folder: Path) -> list[str]:
    (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb") or sys.exit("redis-tools is missing"))
    return [f"{folder}/redis-server", "--port", "0", "--unixsocket", f"{folder}/socket", "--save", ""]


def nginx(folder: Path) -> list[str]:
    folders = "".join(f"{name}_temp_path {folder};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; pid {folder}/pid; worker_rlimit_nofile {NGINX_CONNECTIONS};"
        f"events {{ worker_connections {NGINX_CONNECTIONS}; }}"
        f"http {{ {folders} access_log off; client_header_timeout 1h;"
        f"server {{ listen unix:{folder}/socket; return 204; }} }}"
    )
    return [f"{os.environ['LIVEBYTES_TOOLS']}/nginx/usr/sbin/nginx", "-e", "stderr", "-c", f"{folder}/nginx.conf"]


def postgres(folder: Path) -> list[str]:
    """It refuses to run as root, and another user cannot reach the tools' folder."""
    shutil.copytree(Path(os.environ["LIVEBYTES_TOOLS"], "postgresql/usr"), folder / "usr", symlinks=True)
    shutil.chown(folder, "nobody")
    (programs,) = folder.glob("usr/lib/postgresql/*/bin")
    data = str(folder / "data")
    subprocess.run([*NOBODY, programs / "initdb", "--no-sync", data], check=True, capture_output=True, cwd=folder)
    return [*NOBODY, f"{programs}/postgres", "-D", data, "-k", str(folder), "-h", ""]


SERVERS: dict[str, Callable[[Path], list[str]]] = {
    "redis": redis,
    "postgres": postgres,
    "fastapi": fastapi,
    "nginx": nginx,
}

if __name__ == "__main__":
    clients = {"redis": use_redis, "postgres": use_postgres, "fastapi": use_fastapi, "nginx": use_nginx}
    clients[sys.argv[1]](Path(sys.argv[2]))
