"""The scorecard of one `serve` over a machine's worth of unlike services, half of which begin to leak."""

import contextlib
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import servers
from bench.table import Table
from bench.verdicts import RUST, TWINS, verdict
from live.cgroups import memory_cgroup
from live.children import Child, Command
from live.harness import LIVEBYTES, MIB, SOURCES
from live.managed import JAVA_FRAMES, JAVASCRIPT_FRAMES, NEW_GO, Service, build_go, java_service, node_service
from live.report import Json
from live.verdicts import Moment, Program, moments_of, named_line

INTERVAL = 2
# Long enough for the JVM's compilers to settle, at fifty requests a second.
WARM_UP, HEALTHY_FOR, LEAK_FOR = 240, 60, 180


@dataclass(frozen=True)
class Kind:
    program: Program  # with no command for a server of `servers`
    truth: str  # matches a true statement of its leak
    path: str = ""  # that makes a web service leak


def kinds(folder: Path) -> list[Kind]:
    def web(name: str, command: Command, path: str, truth: str, culprit: str = "^$") -> Kind:
        return Kind(Program(name, command, culprit), truth, path)

    subprocess.run(["rustc", "-O", "-g", "-o", RUST, SOURCES / "batches.rs"], check=True)
    sampled = [build_go(folder / "sampled", "-ldflags=-s -w", "service.go", "sampled.go", go=NEW_GO)]
    unsampled = [build_go(folder / "unsampled", "service.go")]
    java = java_service(folder, "-Xmx512m")
    named_java = java_service(folder, "-Xmx512m", *JAVA_FRAMES, "-XX:CompileCommand=dontinline,Service::*")
    named_node = node_service(folder, *JAVASCRIPT_FRAMES)
    twins = {twin.name: twin for twin in TWINS} | {"nginx": Program("nginx", [], "^ngx_")}
    native = ["postgres", "nginx", "redis", "batches.rs", "fastapi"]
    return [
        *(Kind(twins[name], "anonymous memory|keeps growing") for name in native),
        web("Go with samples", sampled, "heap", "^main.rememberSession", "^main.rememberSession"),
        web("Go without", unsampled, "heap", "^Go's heap"),
        web("Go, goroutines", unsampled, "goroutine", "Go's stacks"),
        web("Java, heap", java, "heap", "^the JVM's heap"),
        web("Java, direct buffers", java, "direct", "direct buffers"),
        web("Java with frames, Deflater", named_java, "deflater", "Deflater", r"^Service\.(keepDeflater|handle)"),
        web("Node, closures", node_service(folder), "closure", "^V8's heap"),
        web("Node with frames, Buffer", named_node, "buffer", "native memory", "^keepBuffer"),
    ]


@dataclass
class Running:
    kind: Kind
    target: Child
    cgroup: str
    begin_leak: Callable[[], None]


def start(kind: Kind, stack: contextlib.ExitStack) -> Running:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    cgroup = stack.enter_context(memory_cgroup(2048 * MIB))
    program = kind.program
    command = [*cgroup.enter, *(program.command or servers.SERVERS[program.name](folder))]
    if kind.path:
        service = stack.enter_context(Service(command))
        return Running(kind, service, cgroup.folder.name, lambda: setattr(service, "path", kind.path))
    worker = target = stack.enter_context(Child(command))
    if not program.command:
        stack.callback(target.wait)
        stack.callback(target.signal, signal.SIGTERM)
        worker = stack.enter_context(Child([sys.executable, servers.__file__, program.name, folder]))
    worker.stdout.expect("^ready$")
    return Running(kind, target, cgroup.folder.name, worker.send)


def about(running: Running, moments: list[Moment]) -> list[Moment]:
    return [
        replace(
            moment, findings=[finding for finding in moment.findings if finding["cgroup_path"].endswith(running.cgroup)]
        )
        for moment in moments
    ]


def score(leaking: Running, healthy: Running, moments: list[Moment], leaks_at: float) -> list[str]:
    def is_true(finding: Json) -> bool:
        return finding["kind"] == "growth" and bool(re.search(kind.truth, finding["message"]))

    kind = leaking.kind
    own = about(leaking, moments)
    after = [moment for moment in own if moment.unix_seconds > leaks_at]
    found = [index for index, moment in enumerate(after, 1) if any(map(is_true, moment.findings))]
    wrong = [[finding for finding in moment.findings if kind.program.is_wrong(finding)] for moment in after]
    false = [moment.findings for moment in [*about(healthy, moments), *own[: -len(after)]]]
    for title, lists in (("WRONG", wrong), ("FALSE", false)):
        for findings in [findings for findings in lists if findings][:3]:
            print(f"{kind.program.name}: {title}: {findings[0]['message']}", file=sys.stderr)
    lines = [line for moment in after for line in map(named_line, moment.findings) if line]
    return [
        kind.program.name,
        f"after {found[0]}, in {len(found)} of {len(after)}" if found else verdict(False),
        f"`{lines[-1]}`" if lines else "",
        str(sum(map(bool, wrong))),
        str(sum(map(bool, false))),
    ]


def measure() -> Table:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pairs = [(start(kind, stack), start(kind, stack)) for kind in kinds(folder)]
        services = [running for pair in pairs for running in pair]
        pids = ",".join(str(running.target.pid) for running in services)
        time.sleep(WARM_UP)
        flags = ["--listen", "127.0.0.1:0", "--interval", f"{INTERVAL}s", "-o", folder / "node.db"]
        tracer = stack.enter_context(Child([LIVEBYTES, "serve", "-p", pids, *flags]))
        tracer.stderr.expect("^livebytes: tracing ")
        time.sleep(HEALTHY_FOR)
        leaks_at = time.time()
        for leaking, _ in pairs:
            leaking.begin_leak()
        for _ in range(LEAK_FOR // 30):
            time.sleep(30)
            for running in services:
                if isinstance(running.target, Service) and JAVA_FRAMES[0] in running.kind.program.command:
                    running.target.write_java_map()
        tracer.signal(signal.SIGTERM)
        tracer.wait()
        moments = moments_of(folder / "node.db")
    columns = ["Service", "Leak found, by snapshots", "Line", "Innocent code named", "Findings while healthy"]
    rows = [score(leaking, healthy, moments, leaks_at) for leaking, healthy in pairs]
    return Table(f"One serve over {len(services)} services ({len(moments)} snapshots)", columns, rows)
