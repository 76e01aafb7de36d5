"""Runs livebytes on workloads, launched or attached."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from live.children import TIMEOUT, Child, Command, eventually
from live.report import Metrics, Report

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("LIVEBYTES_BUILD", "build")
LIVEBYTES = BUILD / "livebytes"
SOURCES = ROOT / "tests/workloads"
MIB = 1 << 20

# The environment that tells a workload which library to load.
PLUGIN = {"PLUGIN": str(BUILD / "tests/workloads/libplugin.so")}
NEW_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")

# Flags that publish metrics often, on a free port.
LISTEN = ("--listen", "127.0.0.1:0", "--interval", "200ms")


def workload(program: str, *arguments: object) -> Command:
    return [BUILD / "tests/workloads" / program, *arguments]


def source_line(file: str, marker: str) -> int:
    """The number of the line of a workload that ends in `// line: MARKER`."""
    lines = (SOURCES / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// line: {marker}"))


class Target(Child):
    """A workload, waiting at its first step."""

    def __init__(self, command: Command, env: Mapping[str, str] | None = None) -> None:
        super().__init__(command, env)
        self.stdout.expect("^ready$")

    def run_to(self, step: str) -> None:
        while True:
            self.send()
            if self.stdout.expect("^.+$")[0] == step:
                return


class Tracer(Child):
    """A running `livebytes trace` that also writes a JSON report."""

    def __init__(self, *arguments: object, env: Mapping[str, str] | None = None, prefix: Command = ()) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.output = Path(self._folder.name) / "report.json"
        self._url = ""
        super().__init__([*prefix, LIVEBYTES, "trace", "-o", self.output, *arguments], env)

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._folder.cleanup()

    def wait_for_probes(self) -> None:
        while url := self.stderr.expect(r"^livebytes: (?:tracing |listening on (\S+))")[1]:
            self._url = url

    def wait_for_url(self) -> None:
        """For a launched command, whose probes are not announced."""
        self._url = self.stderr.expect(r"^livebytes: listening on (\S+)")[1]

    def metrics(self) -> Metrics:
        # Loopback must not go through a proxy named in the environment.
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self._url, timeout=TIMEOUT) as response:
            return Metrics(response.read().decode())

    def metrics_showing(self, name: str, value: float, **labels: object) -> Metrics:
        """Waits for a snapshot in which the series has this value."""

        def shows(metrics: Metrics) -> bool:
            return metrics.values(name, **labels) == [value]

        return eventually(self.metrics, shows)

    def wait_for_heap(self, **labels: object) -> None:
        """Waits until the heap view of a process that started later is open."""
        eventually(lambda: self.metrics().values("livebytes_live_bytes", view="heap", **labels), bool)

    def wait_for_a_later_snapshot(self) -> None:
        """Lets a whole interval pass, in which the tracer handles what has happened so far."""

        def reports() -> int:
            return sum(" calls/s | " in line for line in self.stdout.lines + self.stderr.lines)

        before = reports()
        eventually(reports, lambda count: count >= before + 2)

    def descriptors(self, pattern: str) -> list[str]:
        """What a pattern captures in the kernel's account of each open descriptor."""
        found = []
        for path in Path(f"/proc/{self.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found += re.findall(pattern, path.read_text(), re.MULTILINE)
        return found

    def report(self, status: int = 0) -> Report:
        """Waits for the tracer to end by itself."""
        assert self.wait() == status, self.stderr.text()
        return Report(self.output)

    def stop(self, number: int = signal.SIGINT) -> Report:
        self.signal(number)
        return self.report()


@contextlib.contextmanager
def attach(targets: Child | Sequence[Child], *flags: object) -> Iterator[Tracer]:
    """A tracer whose probes are live on the targets."""
    pids = [targets.pid] if isinstance(targets, Child) else [target.pid for target in targets]
    with Tracer("-p", ",".join(map(str, pids)), *flags) as tracer:
        tracer.wait_for_probes()
        yield tracer


@dataclass
class Run:
    report: Report
    stdout: str
    stderr: str


def run(command: Command, *flags: object, status: int = 0, env: Mapping[str, str] | None = None) -> Run:
    """Traces a command from its start to its end."""
    with Tracer(*flags, "--", *command, env=env) as tracer:
        tracer.finish()
        return Run(tracer.report(status), tracer.stdout.text(), tracer.stderr.text())


def launch(command: Command, *flags: object, status: int = 0, env: Mapping[str, str] | None = None) -> Report:
    """The report of `run`, for tests that need no streams."""
    return run(command, *flags, status=status, env=env).report


def livebytes(*arguments: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([LIVEBYTES, *arguments], capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == status, done.stderr
    return done


def report_of(recording: Path, folder: Path, *flags: str) -> Report:
    livebytes("report", recording, "-o", folder / "read.json", *flags)
    return Report(folder / "read.json")


def libc_is_patched(pid: int) -> bool:
    """Whether libc's code in a process differs from its file, as it does wherever a probe is set."""
    mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    code = [fields for fields in mappings if "x" in fields[1] and fields[-1].endswith("/libc.so.6")]
    assert code, "the process maps no libc"
    for addresses, _, offset, _, _, path in code:
        start, end = (int(address, 16) for address in addresses.split("-"))
        with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
            memory.seek(start)
            file.seek(int(offset, 16))
            if not memory.read(end - start).startswith(file.read(end - start)):
                return True
    return False


def open_files(pid: int) -> list[str]:
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(os.readlink(path))
    return found
