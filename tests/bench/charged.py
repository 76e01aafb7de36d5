"""What the shared, cache and kernel views cost, and the kernel view beside memleak's kernel mode."""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from statistics import median

from bench import memleak
from bench.table import Table, against, spread
from live.harness import MIB, Target, workload
from live.report import names
from live.serving import serve

WORKS = {"sockets": "A socket pair made, written and closed", "writes": "64 KiB written to a file"}
ROUNDS = 7
Tracer = Callable[[int], contextlib.AbstractContextManager[object]]


@contextlib.contextmanager
def worker() -> Iterator[Target]:
    place = "/dev/shm" if "LIVEBYTES_GUEST" in os.environ else "/var/tmp"
    with (
        tempfile.TemporaryDirectory(dir=place) as folder,
        Target(
            ["taskset", "-c", max(os.sched_getaffinity(0)), *workload("load", "kernel_work")], {"FOLDER": folder}
        ) as it,
    ):
        it.send()
        yield it


def nanoseconds(target: Target, rounds: int) -> dict[str, float]:
    target.send(str(rounds))
    return {work: float(target.stdout.expect(rf"^{work} (\S+)")[1]) for work in WORKS}


def livebytes(*flags: object, command: str = "trace") -> Tracer:
    return lambda pid: serve("-p", pid, "--interval", "5s", *flags, command=(command,))


def costs(tracer: Tracer, rounds: int) -> dict[tuple[str, str], list[float]]:
    """CPU time against the same process's just before and after, for the target and a bystander."""
    found: dict[tuple[str, str], list[float]] = {}
    with worker() as target, worker() as bystander:
        both = {"target": target, "bystander": bystander}
        for _ in range(ROUNDS):
            before = {who: nanoseconds(process, rounds) for who, process in both.items()}
            with tracer(target.pid):
                # A budget needs a moment to settle.
                nanoseconds(target, 2 * rounds)
                during = {who: nanoseconds(process, rounds) for who, process in both.items()}
            for who, process in both.items():
                after = nanoseconds(process, rounds)
                for work in WORKS:
                    found.setdefault((work, who), []).append(2 * during[who][work] / (before[who][work] + after[work]))
    return found


def measure() -> Table:
    tracers = {
        "`serve`'s defaults": livebytes(command="serve"),
        "`--view cache`": livebytes("--view", "cache"),
        "`--view kernel`": livebytes("--view", "kernel"),
        "`--view kernel --sample 64KiB`": livebytes("--view", "kernel", "--sample", "64KiB"),
    }
    results = {name: costs(tracer, 40_000) for name, tracer in tracers.items()}
    columns = [f"{WORKS[work]}: {who}" for work, who in next(iter(results.values()))]
    rows = [[name, *map(spread, found.values())] for name, found in results.items()]
    return Table("CPU time against untraced, of work that is all the kernel's", ["Tracer", *columns], rows)


@contextlib.contextmanager
def planted() -> Iterator[None]:
    """One process leaves sockets unread, beside loopback traffic and file churn."""
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        Target(workload("charged", "unread_sockets", 16)) as leaker,
        Target(workload("charged", "churn", 1000), {"FOLDER": folder}) as churner,
    ):
        for target in (leaker, churner):
            target.run_to("done")
        time.sleep(5)
        yield


def answer_row(name: str, stacks: list[tuple[int, str]]) -> list[str]:
    """From the ten largest stacks, each with its bytes and its functions."""
    leak = sum(size for size, functions in stacks if "unix_stream_sendmsg" in functions)
    # Only the timed bystander calls pwrite, and its file is really there.
    others = [(size, functions) for size, functions in stacks if "pwrite" not in functions]
    churn = sum(size for size, functions in others if re.search("tcp_|inet_|ep_insert|shmem_|do_mmap", functions))
    return [name, f"{leak / MIB:.2f}", f"{churn / MIB:.2f}"]


def measure_beside_memleak() -> list[Table]:
    """Starting memleak takes minutes under emulation, so each tracer starts once."""
    with worker() as bystander, worker() as other:

        def run() -> float:
            return median(nanoseconds(bystander, 1000)["sockets"] for _ in range(ROUNDS))

        plain = [run()]
        with memleak.on_kernel(10) as peer:
            under_memleak = run()
            with planted():
                peer.stdout.skip()
                peer.stdout.expect("stacks with outstanding")
                first = len(peer.stdout.lines)
                peer.stdout.expect("stacks with outstanding")
                text = "".join(peer.stdout.lines[first - 1 :]).split("stacks with outstanding")[-2]
        parts = re.split(r"(\d+) bytes in \d+ allocations from stack", text)[1:]
        answers = [answer_row("memleak", list(zip(map(int, parts[::2]), parts[1::2], strict=True)))]
        plain.append(run())
        times = {}
        with livebytes("--view", "kernel")(other.pid):
            times["`--view kernel` on another process"] = run()
        with serve("--view", "kernel", "--interval", "2s", command=("trace",)) as server:
            times["`--view kernel` on the whole kernel"] = run()
            with planted():
                stacks = server.snapshot()["stacks"][:10]
        with serve("--view", "kernel", "--sample", "64KiB", "--interval", "2s", command=("trace",)):
            times["The same with `--sample 64KiB`"] = run()
        answers.append(answer_row("livebytes", [(row["live_bytes"], str(names(row))) for row in stacks]))
        plain.append(run())
    base = median(plain)
    rows = [["memleak", f"{under_memleak / base:.2f}", "", ""]]
    for (name, took), limit in zip(times.items(), (0.5, None, None), strict=True):
        share = (took - base) / (under_memleak - base)
        rows.append([name, f"{took / base:.2f}", f"{share:.2f}", against(share, limit)])
    return [
        Table("A bystander's socket pairs", ["Tracer", "Against untraced", "Added, against memleak", "Target"], rows),
        Table(
            "The ten largest stacks, with 16 MiB planted", ["Tracer", "MiB of the leak", "MiB of the churn"], answers
        ),
    ]
