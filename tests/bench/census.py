"""The census: its sums beside the allocators' own, what it calls lost beside two leak checkers, and its cost."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import servers
from bench.table import Table, against, ratios, spread
from live.census import Inspection, inspect, planted, said, start_worker
from live.children import Child, Command
from live.harness import LIVEBYTES, MIB, Target, Tracer, workload
from live.pythons import DEBIAN, SCRIPTS

JEMALLOC = ["env", "LD_PRELOAD=libjemalloc.so.2"]
ROUNDS = 11
RUNS = int(os.environ.get("LIVEBYTES_RUNS", "100"))


@dataclass
class Busy:
    pid: int
    own_count: Callable[[], int] | None = None  # the bytes that its allocator says are in use


def output_of(*words: object) -> str:
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True).stdout


def ask(target: Child, name: str) -> int:
    target.stdout.skip()
    target.send()
    return int(target.stdout.expect(rf"^{name} (\d+)")[1])


@contextlib.contextmanager
def busy_server(prefix: Command = ()) -> Iterator[Busy]:
    with Target([*prefix, *workload("objects", "server")]) as target:
        target.run_to("serving")
        time.sleep(3)
        yield Busy(target.pid, None if prefix else lambda: ask(target, "in_use"))


@contextlib.contextmanager
def busy_redis(program: Path | None = None) -> Iterator[Busy]:
    with tempfile.TemporaryDirectory() as folder:
        first, *flags = servers.redis(Path(folder))
        socket = Path(folder, "socket")
        with Child([program or first, *flags]) as server:
            servers.wait_for(socket)
            load = ["redis-benchmark", "-s", socket, "-q", "-r", 300_000, "-d", 200, "-P", 8]
            output_of(*load, "-n", 1_500_000, "-t", "set,hset,sadd,zadd")

            def own_count() -> int:
                return int(
                    re.findall(
                        r"^Allocated: (\d+)", output_of("redis-cli", "-s", socket, "memory", "malloc-stats"), re.M
                    )[0]
                )

            with Child([*load, "-l", "-n", 20_000, "-t", "set,get,hset,lpush,lpop,sadd,zadd"]):
                yield Busy(server.pid, own_count)


@contextlib.contextmanager
def busy_postgres() -> Iterator[Busy]:
    """One backend, with prepared statements to give it a heap."""
    with tempfile.TemporaryDirectory() as folder, Child(servers.postgres(Path(folder))) as server:
        server.stderr.expect("ready to accept")
        query = "select count(*) from pg_class c join pg_attribute a on a.attrelid = c.oid where c.oid > {}"
        script = Path(folder, "load.sql")
        prepared = "".join(f"prepare s{n} as {query.format(n)}; execute s{n};\n" for n in range(2000))
        load = "".join(f"execute s{n % 2000};\n" for n in range(500_000))
        script.write_text(f"{prepared}select 'pid ' || pg_backend_pid();\n{load}")
        with Child(["psql", "-qAt", "-h", folder, "-U", "nobody", "postgres", "-f", script]) as client:
            pid = int(client.stdout.expect(r"^pid (\d+)")[1])

            def own_count() -> int:
                # It prints the sums that mallinfo2 returns.
                server.stderr.skip()
                where = ["-ex", "tbreak pq_getbyte", "-ex", "continue"]
                output_of("gdb", "-batch", "-p", pid, *where, "-ex", "call (void) malloc_stats()")
                server.stderr.expect("^Total")
                return int(server.stderr.expect(r"^in use bytes += +(\d+)")[1])

            yield Busy(pid, own_count)


@contextlib.contextmanager
def busy_pytorch() -> Iterator[Busy]:
    with Target([DEBIAN, SCRIPTS / "shapes.py", "training"]) as target:
        yield Busy(target.pid)


def share_misplaced(found: Inspection, paused: Inspection) -> float:
    """The percent of the heap that has a holder, but not the one that it has in a paused pass."""

    def by_holder(inspection: Inspection) -> Counter[str]:
        sums = Counter[str]()
        for row in inspection.rows():
            sums[row["holder"]] += row["live_bytes"] if row["holder"] else 0
        return sums

    return 100 * (by_holder(found) - by_holder(paused)).total() / found.total()[0]


def measure_busy() -> Table:
    redis_8 = Path(os.environ["LIVEBYTES_TOOLS"], "allocators/bin/redis-server")
    programs: dict[str, Callable[[], contextlib.AbstractContextManager[Busy]]] = {
        "Redis 7": busy_redis,
        "Redis 8": lambda: busy_redis(redis_8),
        "PostgreSQL": busy_postgres,
        "C++ server, glibc": busy_server,
        "C++ server, jemalloc": lambda: busy_server(JEMALLOC),
        "PyTorch loop": busy_pytorch,
    }
    rows = []
    for name, program in programs.items():
        if not re.search(os.environ.get("LIVEBYTES_CASES", ""), name):
            continue
        errors, alarms, unknown, misplaced, lost = [], 0, [], [], 0
        with program() as busy:
            for run in range(RUNS):
                before = busy.own_count() if busy.own_count and run < 5 else 0
                found = inspect("-p", busy.pid)
                in_use = found.report.process_with(busy.pid)["allocator"]["in_use_bytes"]
                if busy.own_count and before:
                    errors.append(100 * abs(2 * in_use / (before + busy.own_count()) - 1))
                if run % 20 == 19:
                    misplaced.append(share_misplaced(found, inspect("-p", busy.pid, "--pause")))
                alarms += "unreachable" in found.kinds
                unknown.append(100 * found.total(reach="unknown")[0] / found.total()[0])
                lost = max(lost, found.total(reach="unreachable")[0])
        error = f"{spread(errors)}, {against(max(errors), 1)}" if errors else ""
        shares = [spread(unknown), spread(misplaced) if misplaced else ""]
        rows.append([name, f"{in_use / MIB:.0f}", error, f"{alarms} of {RUNS}", f"{lost / 1024:.1f}", *shares])
    columns = [
        "Program",
        "MiB",
        "Off its allocator's count, %",
        "Runs with a finding",
        "Most KiB called lost",
        "Unknown, %",
        "Under another holder than with `--pause`, %",
    ]
    return Table("Healthy programs under load", columns, rows)


def measure_lost() -> Table:
    def blocks_by(peer: Command, pattern: str) -> int:
        with Target([*peer, *workload("heaps", "planted", 2000)]) as target:
            start_worker(target)
            target.finish()
            return sum(int(count.replace(",", "")) for count in re.findall(pattern, target.stderr.text()))

    counts = {
        "valgrind": blocks_by(["valgrind"], r"(?:definitely|indirectly) lost: \S+ bytes in (\S+) blocks"),
        "LeakSanitizer": blocks_by(["env", "LD_PRELOAD=liblsan.so.0"], r"leaked in (\d+) allocation"),
    }
    for name, prefix in {"glibc": list[str](), "jemalloc": JEMALLOC}.items():
        with planted([*prefix, *workload("heaps")]) as target:
            counts["planted"] = said(target, "lost_blocks")
            for flags in [(), ("--pause",), ("--disable", "task-registers")]:
                counts[" ".join(["inspect", *flags, "on", name])] = inspect("-p", target.pid, *flags).total(
                    reach="unreachable"
                )[1]
        with Tracer("--", *prefix, *workload("heaps", "planted", 2000)) as tracer:
            start_worker(tracer)
            stacks = tracer.report(tracer.finish()).stacks()
        counts[f"trace, at the exit, on {name}"] = sum(stack.get("unreachable_count", 0) for stack in stacks)
    return Table("Blocks called lost", ["By", "Blocks"], [[name, f"{count:,}"] for name, count in counts.items()])


def seconds_to_read(pid: int) -> float:
    """Its heap, 64 KiB at a time."""
    (heap,) = re.findall(r"^(\w+)-(\w+) .*\[heap\]", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    start, end = (int(address, 16) for address in heap)
    began = time.monotonic()
    words = ["dd", f"if=/proc/{pid}/mem", "of=/dev/null", "bs=64K", f"skip={start}B", f"count={end - start}B"]
    output_of(*words)
    return time.monotonic() - began


def run_inspect(pid: int, *flags: str) -> tuple[float, float, int]:
    """Its seconds, its peak MiB and its passes."""
    began = time.monotonic()
    with subprocess.Popen(
        [LIVEBYTES, "inspect", "-p", str(pid), "--verbose", *flags],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        assert child.stderr
        passes = int(re.findall(r"(\d+) pass", child.stderr.read())[-1])
        return time.monotonic() - began, os.wait4(child.pid, 0)[2].ru_maxrss / 1024, passes


def throughput_lost(target: Child, disturb: Callable[[], object]) -> float:
    """In percent, against the mean of a second before and a second after."""

    def pace_during(work: Callable[[], object]) -> float:
        first, began = ask(target, "requests"), time.monotonic()
        work()
        return (ask(target, "requests") - first) / (time.monotonic() - began)

    before, during, after = (pace_during(work) for work in (lambda: time.sleep(1), disturb, lambda: time.sleep(1)))
    return 100 * (1 - 2 * during / (before + after))


def cost_rows(target: Child, blocks: int) -> list[list[str]]:
    heap = ask(target, "in_use") / MIB
    reads, paused, lost_to_census, lost_to_reading = [], [], [], []
    runs: list[tuple[float, float, int]] = []
    for _ in range(ROUNDS):
        reads.append(seconds_to_read(target.pid))
        paused.append(run_inspect(target.pid, "--pause")[0])
        lost_to_census.append(throughput_lost(target, lambda: runs.append(run_inspect(target.pid))))
        lost_to_reading.append(throughput_lost(target, lambda: [seconds_to_read(target.pid) for _ in range(6)]))
    peaks = [peak for _, peak, _ in runs]

    def time_row(name: str, seconds: list[float], limit: float | None) -> list[str]:
        times = ratios(seconds, reads)
        return [f"{name}, against that", spread(times), against(median(times), limit)]

    return [
        [f"**{heap:.0f} MiB in {blocks:,} blocks**: seconds to read it", spread(reads), ""],
        time_row("`--pause`", paused, 10),
        time_row("Each pass without", [seconds / passes for seconds, _, passes in runs], 10),
        time_row("All its passes", [seconds for seconds, _, _ in runs], None),
        ["Peak MiB of livebytes", spread(peaks), against(max(peaks), 100 + heap / 2)],
        ["The same with holders dropped", f"{run_inspect(target.pid, '--max-memory', '1MiB')[1]:.0f}", ""],
        ["Throughput that the target loses, %", spread(lost_to_census), against(median(lost_to_census), 5)],
        ["The same under plain reading", spread(lost_to_reading), ""],
    ]


def measure_cost() -> Table:
    rows = []
    for blocks in (1_000_000, 10_250_000):
        with Target(workload("objects", "table", blocks)) as target:
            target.run_to("serving")
            rows += cost_rows(target, blocks)
    return Table("The cost of a census", ["Measure", "Median (range)", "Target"], rows)
