"""Builds and drives web services in Go, Java and JavaScript."""

import http.client
import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

from live.children import TIMEOUT, Child, Command
from live.harness import SOURCES

MANAGED = SOURCES / "managed"
NEW_GO = Path(os.environ.get("LIVEBYTES_TOOLS", ""), "go/go/bin/go")
JAVA_FRAMES = ["-XX:+PreserveFramePointer"]
JAVASCRIPT_FRAMES = ["--perf-basic-prof-only-functions", "--interpreted-frames-native-stack", "--no-turbo-inlining"]


def build_go(program: Path, *words: str, go: Path | str = "go", env: Mapping[str, str] | None = None) -> Path:
    environment = {**os.environ, "CC": "gcc", "GOTOOLCHAIN": "local", "GOROOT": "", **(env or {})}
    subprocess.run([go, "build", "-o", program, *words], check=True, cwd=MANAGED, env=environment)
    return program


def java_service(folder: Path, *flags: str) -> Command:
    if not (folder / "Service.class").exists():
        subprocess.run(["javac", "-d", folder, MANAGED / "Service.java"], check=True)
    return ["java", *flags, "-cp", folder, "Service"]


def node_service(folder: Path, *flags: str) -> Command:
    # V8 writes a log beside a perf map.
    return ["env", "-C", folder, "node", *flags, MANAGED / "service.js"]


class Service(Child):
    """It gets requests for as long as it runs. Their `path` says what it leaks."""

    def __init__(self, command: Command, path: str = "none", pause: float = 0.02) -> None:
        super().__init__(command)
        self.path = path
        self.requests = 0
        self._done = threading.Event()
        port = int(self.stdout.expect(r"^port (\d+)")[1])
        self._client = threading.Thread(target=self._ask, args=(port, pause))
        self._client.start()

    def _ask(self, port: int, pause: float) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        while not self._done.wait(pause):
            connection.request("GET", f"/{self.path}")
            connection.getresponse().read()
            self.requests += 1
        connection.close()

    def write_java_map(self) -> None:
        subprocess.run(["jcmd", str(self.pid), "Compiler.perfmap"], check=True, capture_output=True)

    def __exit__(self, *details: object) -> None:
        self._done.set()
        self._client.join()
        # A JVM that is killed would leave its counters behind.
        self.signal(signal.SIGTERM)
        self.wait()
        super().__exit__(*details)
        Path(f"/tmp/perf-{self.pid}.map").unlink(missing_ok=True)
