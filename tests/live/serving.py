"""Runs `livebytes serve` and asks it over HTTP."""

import contextlib
import json
import signal
import ssl
import subprocess
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from live.children import TIMEOUT, Child, Command, eventually
from live.harness import LISTEN, LIVEBYTES
from live.report import Json, Metrics, names


def get(
    url: str, token: str | None = None, tls: ssl.SSLContext | None = None, method: str = "GET"
) -> tuple[int, bytes]:
    # Loopback must not go through a proxy named in the environment.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {}, method=method)
    try:
        with opener.open(request, timeout=TIMEOUT) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def make_certificate(tool: Callable[[str], str], cert: Path, key: Path) -> ssl.SSLContext:
    """Writes a new pair for 127.0.0.1, and returns a client's context that trusts only it."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run(
        [tool("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key], check=True
    )
    return ssl.create_default_context(cafile=cert)


def bytes_at(stacks: list[Json], function: str, view: str) -> int:
    return sum(stack["live_bytes"] for stack in stacks if stack["view"] == view and function in names(stack))


class Server:
    """The address of a command that has begun to serve."""

    def __init__(self, child: Child) -> None:
        self.child = child
        self.url = child.stderr.expect(r"^livebytes: listening on (\S+)/metrics")[1]
        self.address = self.url.partition("//")[2]
        child.stderr.expect("^livebytes: tracing ")

    def read(self, path: str) -> bytes:
        status, body = get(self.url + path)
        assert status == 200, body
        return body

    def metrics(self) -> Metrics:
        return Metrics(self.read("/metrics").decode())

    def snapshot(self) -> Json:
        return dict(json.loads(self.read("/snapshot.json")))

    def wait_for(self, name: str, least: float, **labels: object) -> Metrics:
        """Waits until a series has at least this value."""

        def reached(metrics: Metrics) -> bool:
            return any(value >= least for value in metrics.values(name, **labels))

        return eventually(self.metrics, reached)


@contextlib.contextmanager
def serve(*flags: object, command: Command = ("serve",)) -> Iterator[Server]:
    with Child([LIVEBYTES, *command, *LISTEN, *flags]) as child:
        try:
            yield Server(child)
        except OSError as error:
            child.signal(signal.SIGTERM)
            error.add_note(f"the server's status was {child.wait()}, and it said:\n{child.stderr.text()}")
            raise
