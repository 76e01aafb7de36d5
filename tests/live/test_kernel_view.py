"""The kernel view: what the kernel allocates for a target, and in a guest for anyone."""

import os
import subprocess
import time

import pytest

from live.cgroups import memory_cgroup
from live.children import eventually
from live.harness import LIVEBYTES, MIB, Target, Tracer, attach, workload
from live.report import names
from live.serving import bytes_at, serve

COUNT = 200
PAGE = os.sysconf("SC_PAGESIZE")
# Per-CPU lists and RCU keep a few.
NEARLY_NOTHING = 24 * PAGE


def kernel_frames(stack):
    return [frame for frame in stack["frames"] if frame["kind"] == "kernel"]


def assert_no_warnings(snapshot):
    """Guests have kprobes. The machine itself may let no function be hooked."""
    allowed = [] if "LIVEBYTES_GUEST" in os.environ else ["the kernel view may show blocks that have been freed"]
    assert not [each for each in snapshot["warnings"] if each["message"].split(",")[0] not in allowed]
    assert not any(snapshot["lost"].values())


def bytes_in(stacks, function, cache):
    return bytes_at([stack for stack in stacks if stack["labels"]["cache"].startswith(cache)], function, "kernel")


# A cgroup is charged 64 pages at a time on each CPU, which must be little beside the whole.
@pytest.mark.parametrize(("scenario", "number"), [("unread_sockets", 16), ("missing_names", 30_000 * PAGE // 4096)])
def test_it_has_what_the_cgroup_is_charged(scenario, number, disk):
    with (
        memory_cgroup(1024 * MIB) as cgroup,
        Target([*cgroup.enter, *workload("charged", scenario, number)], {"FOLDER": str(disk)}) as target,
        attach(target, "--view", "kernel") as tracer,
    ):
        before = cgroup.charged("kernel")
        target.run_to("done")
        report = tracer.stop()
        change = cgroup.charged("kernel") - before
    assert_no_warnings(report.json)
    assert report.live(scenario, view="kernel")[0] == pytest.approx(change, rel=0.1)
    largest = report.stacks(view="kernel")[0]
    assert largest["complete"] and not largest["estimated"]
    assert largest["frames"][: len(kernel_frames(largest))] == kernel_frames(largest)
    assert {"unread_sockets": "unix_stream_sendmsg", "missing_names": "__d_alloc"}[scenario] in names(largest)
    assert "bpf" not in names(largest)[0]


@pytest.mark.core
def test_every_allocator_is_seen_and_so_are_its_frees():
    with (
        Target(workload("charged", "every_allocator", COUNT)) as target,
        serve("-p", target.pid, "--view", "kernel", command=("trace",)) as server,
    ):
        target.run_to("made")
        stacks = eventually(
            lambda: server.snapshot()["stacks"], lambda rows: bytes_in(rows, "by_pages", "pages") >= COUNT * 4096
        )
        assert bytes_at(stacks, "by_vmalloc", "kernel") == pytest.approx(4 * MIB, rel=0.05)
        assert bytes_in(stacks, "by_vmalloc", "vmalloc") >= 4 * MIB
        assert bytes_in(stacks, "by_percpu", "percpu") >= COUNT * 4096 * os.cpu_count()
        assert bytes_in(stacks, "by_slab", "kmalloc-") >= COUNT * 32
        assert bytes_in(stacks, "by_slab", ("filp", "slab-")) >= COUNT * 128
        target.run_to("done")
        # The kernel keeps one empty chunk of per-CPU memory, and so its records of it.
        eventually(
            lambda: server.snapshot()["stacks"],
            lambda rows: (
                sum(row["live_bytes"] for row in rows if "pcpu_create_chunk" not in names(row)) < NEARLY_NOTHING
            ),
        )
        assert_no_warnings(server.snapshot())


def test_loopback_traffic_and_file_churn_leave_nothing(shm):
    rounds = 300 if "LIVEBYTES_GUEST" in os.environ else 5000
    with (
        Target(workload("charged", "churn", rounds), {"FOLDER": str(shm)}) as target,
        serve("-p", target.pid, "--view", "kernel", command=("trace",)) as server,
    ):
        target.run_to("done")
        server.wait_for("livebytes_allocated_bytes_total", rounds * 8192, view="kernel")
        # Without hooks, the blocks of the last RCU grace periods stay, as a warning says.
        most = rounds * 512 if "could not be hooked" in str(server.snapshot()["warnings"]) else NEARLY_NOTHING * 3
        eventually(server.snapshot, lambda now: sum(row["live_bytes"] for row in now["stacks"]) < most)
        assert not server.snapshot()["findings"]


@pytest.mark.host
def test_a_table_that_fills_is_sampled(disk):
    with (
        Target(workload("shapes", "missing_names"), {"FOLDER": str(disk)}) as target,
        attach(target, "--view", "kernel", "--max-blocks", 8192) as tracer,
    ):
        began = time.monotonic()
        target.send()
        time.sleep(3)
        names_made = (time.monotonic() - began) * 10_000
        report = tracer.stop()
    assert not report.lost() and report.stacks(view="kernel")[0]["estimated"]
    assert report.live("missing_names", view="kernel")[1] == pytest.approx(names_made, rel=0.25)


@pytest.mark.host
@pytest.mark.parametrize("syslog", [",+syslog", ""])
def test_frames_are_named_on_capabilities_alone(syslog, shm):
    granted = f"+bpf,+perfmon,+sys_ptrace,+sys_admin,+dac_override{syslog}"
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={granted}"]
    with (
        Target(workload("charged", "unread_sockets", 1)) as target,
        Tracer("-p", target.pid, "--view", "kernel", prefix=[*user, f"--ambient-caps={granted}"]) as tracer,
    ):
        tracer.wait_for_probes()
        target.run_to("done")
        report = tracer.stop()
    named = any("unix_stream_sendmsg" in names(stack) for stack in report.stacks("unread_sockets", view="kernel"))
    # Some machines show the kernel's addresses to anyone.
    assert named != ("CAP_SYSLOG" in str(report.json["warnings"]))
    assert named or not syslog


@pytest.mark.host
def test_the_whole_kernel_takes_no_budget():
    refused = subprocess.run([LIVEBYTES, "trace", "--view", "kernel", "--max-overhead", "2%"], capture_output=True)
    assert refused.returncode == 2 and b"needs a target" in refused.stderr


@pytest.mark.guest
def test_the_whole_kernel_names_planted_growth_and_not_churn(shm):
    with (
        Target(workload("shapes", "unread_sockets")) as leaker,
        Target(workload("charged", "churn", 1 << 30), {"FOLDER": str(shm)}) as churner,
        serve("--view", "kernel", "--interval", "1s", command=("trace",)) as server,
    ):
        churner.send()
        began = server.snapshot()["elapsed_seconds"]
        quiet = eventually(server.snapshot, lambda now: now["elapsed_seconds"] > began + 15)
        assert not quiet["findings"] and not quiet["too_short_to_judge"]
        leaker.send()
        snapshot = eventually(server.snapshot, lambda now: now["findings"])
    for finding in snapshot["findings"]:
        assert "unix_stream_sendmsg" in [frame["function"] for frame in finding["stacks"]["allocated"]]
        assert (finding["cgroup"], finding["view"], finding["part"]) == ("/", "kernel", "kernel")


@pytest.mark.guest
def test_frames_of_modules_are_named(disk):
    with (
        Target(workload("charged", "one_file", 1), {"FOLDER": str(disk)}) as target,
        attach(target, "--view", "kernel") as tracer,
    ):
        target.run_to("done")
        stacks = tracer.stop().stacks("one_file", view="kernel")
    frames = [frame for stack in stacks for frame in kernel_frames(stack)]
    assert {frame["module"] for frame in frames if (frame["function"] or "").startswith("ext4_")} == {"ext4"}
