"""The inferred view puts a busy process's whole heap on its stacks, and verdicts name only the leak among them."""

import time

import pytest

from live import pprof
from live.cgroups import memory_cgroup
from live.children import Child, eventually
from live.harness import LISTEN, LIVEBYTES, MIB, Target, attach, workload
from live.report import names, warnings
from live.serving import Server, bytes_at, serve

pytestmark = pytest.mark.host

QUICK = ("--interval", "500ms", "--max-overhead", "20%", "--max-cpu", "30%")
BLOCK = 504
LEAKS = {"make_audit": 600 * BLOCK, "make_dropped": 200 * BLOCK}


def named(snapshot, kind="growth"):
    """Findings by the function that allocated."""
    return {
        finding["stacks"]["allocated"][0]["function"].partition("(")[0]: finding
        for finding in snapshot["findings"]
        if finding["kind"] == kind and "allocated" in finding["stacks"]
    }


def blaming_only(server, functions):
    def look():
        snapshot = server.snapshot()
        assert {*named(snapshot), *named(snapshot, "unreachable")} <= set(functions), snapshot["findings"]
        return snapshot

    return look


def inferred_bytes(snapshot, function):
    return sum(
        stack["live_bytes"]
        for stack in snapshot["stacks"]
        if stack["view"] == "inferred" and names(stack)[0].startswith(function)
    )


def test_serve_names_two_leaks_among_requests_and_a_full_cache(tmp_path):
    with Target(workload("busy", "plain", 1)) as target:
        target.run_to("second 2")
        with serve("-p", target.pid, *QUICK) as server:
            snapshot = eventually(
                blaming_only(server, LEAKS),
                lambda snapshot: set(named(snapshot)) == set(LEAKS) and named(snapshot, "unreachable"),
            )
            metrics = server.metrics()
            (tmp_path / "profile").write_bytes(server.read("/debug/pprof/inferred"))
    for function, rate in LEAKS.items():
        finding = named(snapshot)[function]
        assert (finding["basis"], finding["view"]) == ("inferred", "inferred")
        assert finding["bytes_per_second"] == pytest.approx(rate, rel=0.25)
    assert named(snapshot)["make_audit"]["holder"] == "g_audit"
    assert set(named(snapshot, "unreachable")) == {"make_dropped"}

    (process,) = snapshot["processes"]
    assert process["mode"] == "windows" and process["census_age_seconds"] >= 0
    assert inferred_bytes(snapshot, "make_entry") == pytest.approx(100_000 * BLOCK, rel=0.05)
    assert inferred_bytes(snapshot, "make_scratch") < 100 * BLOCK
    rows = {view: [row for row in snapshot["stacks"] if row["view"] == view] for view in ("inferred", "objects")}
    assert sum(row["live_bytes"] for row in rows["inferred"]) == sum(row["live_bytes"] for row in rows["objects"])
    assert all((row["observed_blocks"] > 0) == (row["frames"][0]["kind"] == "native") for row in rows["inferred"])

    assert 'site="make_entry < ' in metrics.text.partition('livebytes_site_live_bytes{view="inferred"')[2]
    assert metrics.values("livebytes_census_age_seconds", pid=target.pid)
    samples = pprof.samples(tmp_path / "profile")
    assert sum(values["inuse_space"] for stack, values in samples if "make_entry" in stack) > 90_000 * BLOCK


def test_the_same_server_without_its_leaks_is_labelled_and_has_no_finding():
    with Target(workload("busy", "plain", 0)) as target:
        target.run_to("second 2")
        with serve("-p", target.pid, *QUICK) as server:
            end = time.monotonic() + 8
            look = blaming_only(server, [])
            snapshot = eventually(look, lambda seen: inferred_bytes(seen, "make_entry") and time.monotonic() > end)
    assert snapshot["findings"] == []


def test_a_threaded_server_has_its_type_and_holder_named():
    with Target(workload("busy", "threaded", 1)) as target:
        target.run_to("second 2")
        with serve("-p", target.pid, *QUICK) as server:
            findings = eventually(
                lambda: [finding for finding in server.snapshot()["findings"] if finding["basis"] == "inferred"],
                lambda findings: any(finding["type"] == "Session" for finding in findings),
            )
    assert {finding["holder"] for finding in findings} == {"g_sessions"}
    assert any(finding["message"].startswith("Session under g_sessions, made at open_session") for finding in findings)


def test_survivors_name_a_leak_in_an_allocator_that_has_no_finder():
    with Target(workload("busy", "plain", 1), {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}) as target:
        target.run_to("second 2")
        with serve("-p", target.pid, *QUICK) as server:
            snapshot = eventually(blaming_only(server, LEAKS), lambda snapshot: "make_audit" in named(snapshot))
    assert named(snapshot)["make_audit"]["holder"] is None


def test_a_census_that_would_pass_the_tracers_memory_limit_keeps_only_totals():
    with Target(workload("objects", "table", 8_000_000)) as target, memory_cgroup(256 * MIB) as cgroup:
        target.run_to("serving")
        with Child([*cgroup.enter, LIVEBYTES, "serve", *LISTEN, "-p", target.pid]) as child:
            snapshot = eventually(Server(child).snapshot, lambda seen: seen["processes"][0]["census_age_seconds"])
    assert "holders and reach are left out" in warnings(snapshot["processes"][0])
    assert sum(row["live_count"] for row in snapshot["stacks"] if row["view"] == "inferred") > 7_900_000


def test_an_attached_trace_puts_old_blocks_on_the_stack_that_makes_new_ones():
    with Target(workload("objects", "shop", 0)) as target:
        target.run_to("stocked")
        with attach(target, "--plain") as tracer:
            target.run_to("done")
            report = tracer.stop()
    (sessions,) = [row for row in report.stacks(view="inferred") if row["type"] == "Session"]
    assert any(name.startswith("log_in") for name in names(sessions))
    assert (sessions["live_count"], sessions["observed_blocks"], sessions["holder"]) == (6000, 1000, "g_sessions")
    assert bytes_at(report.json["stacks"], "lru", "inferred") > 5000 * 2000
    assert "Session under g_sessions, from 1,000 observed blocks" in tracer.stdout.text()
