"""inspect on running processes: the blocks, their types and holders, and what is lost."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from live.census import inspect, planted, said, start_worker, total_of, wait_until_idle
from live.children import Child, eventually
from live.glibcs import RELEASES, build_for
from live.harness import LIVEBYTES, MIB, SOURCES, Target, livebytes, workload
from live.report import names, warnings
from live.test_allocators import LIBRARIES, under

NO_REGISTERS = ("--disable", "task-registers")


def expect_planted(program, allocator, *flags):
    with planted(program) as target:
        found = inspect("-p", target.pid, *flags)
    account = found.report.process["allocator"]
    assert account["name"] == allocator
    assert account["in_use_bytes"] == pytest.approx(said(target, "in_use"), rel=0.01)
    lost = (said(target, "lost_bytes"), said(target, "lost_blocks"))
    assert found.total(reach="unreachable") == pytest.approx(lost, rel=0.01), found.stdout
    assert found.total(reach="unknown") == (0, 0)
    assert set(found.kinds) == {"unreachable"} and not warnings(found.report.process)
    return found, target


@pytest.mark.core
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_planted_blocks_are_found_and_the_lost_ones_told(allocator):
    found, target = expect_planted(under(allocator, workload("heaps")), allocator, "--pause")
    kept = [found.total(holder=holder) for holder in ("kept_list", "kept_large")]
    assert tuple(map(sum, zip(*kept, strict=True))) == (said(target, "kept_bytes"), said(target, "kept_blocks"))


@pytest.mark.host
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_it_needs_no_pause(allocator):
    expect_planted(under(allocator, workload("heaps")), allocator)


@pytest.mark.core
def test_a_stripped_static_program_has_offsets_for_holders():
    found, _ = expect_planted(workload("heaps_static"), "glibc", "--pause")
    assert re.fullmatch(r"heaps_static\+0x[0-9a-f]+", found.rows(reach="reachable")[0]["holder"])


@pytest.mark.host
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("tunables", ["", "glibc.malloc.tcache_max=100000:glibc.malloc.tcache_count=100"])
def test_other_versions_of_glibc_are_read(release, tunables, tmp_path):
    expect_planted(["env", f"GLIBC_TUNABLES={tunables}", build_for(release, "heaps", tmp_path)], "glibc")


@pytest.mark.host
@pytest.mark.parametrize("build", ["5.2.1", "5.3.1", "static"])
def test_other_builds_of_jemalloc_are_read(build, tool, tmp_path):
    tools = Path(os.environ["LIVEBYTES_TOOLS"])
    if build == "static":
        command = [tmp_path / "heaps"]
        sources = [SOURCES / "heaps.c", LIBRARIES / "libjemalloc_pic.a", "-lm"]
        subprocess.run(
            [tool("gcc"), "-O2", "-fno-builtin", "-s", "-D_GNU_SOURCE", *sources, "-o", *command], check=True
        )
    else:
        library = next((tools / ("allocators" if build == "5.3.1" else "jemalloc-5.2")).rglob("libjemalloc.so.2"))
        command = ["env", f"LD_PRELOAD={library}", *workload("heaps")]
    expect_planted(command, "jemalloc")


@pytest.mark.host
def test_the_same_blocks_are_lost_as_valgrind_says(tool):
    with Target([tool("valgrind"), "-q", "--leak-check=summary", "-v", *workload("heaps", "planted", 2000)]) as peer:
        start_worker(peer)
        peer.finish()
        counts = re.findall(r"(?:definitely|indirectly) lost: \S+ bytes in (\S+) blocks", peer.stderr.text())
    with planted(workload("heaps")) as target:
        _, count = inspect("-p", target.pid).total(reach="unreachable")
    assert count == pytest.approx(sum(int(count.replace(",", "")) for count in counts), rel=0.01)


@pytest.mark.parametrize("is_blocked", [0, 1], ids=["own_sbrk", "scattered"])
def test_a_main_heap_with_gaps_is_read_whole(is_blocked):
    with Target(workload("heaps", "moved_break", is_blocked)) as target:
        target.send()
        target.stdout.expect("^done$")
        found = inspect("-p", target.pid, "--pause")
    # One more is the thread's cache.
    assert found.total() == found.total(reach="reachable") and found.total()[1] == said(target, "kept_blocks") + 1
    assert not found.findings and not warnings(found.report.process)


@pytest.mark.parametrize("flags", [pytest.param((), marks=pytest.mark.core), ("--pause",), NO_REGISTERS], ids=str)
def test_blocks_that_are_held_in_odd_ways_are_not_lost(flags):
    with Target(workload("heaps", "hidden")) as target:
        start_worker(target)
        target.stdout.expect("^hidden$")
        wait_until_idle(target)
        found = inspect("-p", target.pid, "--fail-on", "unreachable", *flags)
    large = [row for row in found.rows() if row["live_bytes"] >= MIB]
    holders = sorted(re.sub(r" \d+ \(heaps\)", "", names(row)[-1]) for row in large if row["reach"] == "reachable")
    always = {"[anonymous memory]", "epoll's data", "into_the_middle", "stack of thread", "with_a_tag"}
    assert set(holders) >= always and found.total(reach="unreachable") == (0, 0)
    if "a register may" in warnings(found.report.process):
        assert "--pause" not in flags and found.total(reach="unknown")[1] == 1
    else:
        assert flags != NO_REGISTERS and holders == sorted([*always, "local storage of thread", "stack of thread"])


def test_without_registers_only_the_many_lost_alike_are_told():
    with planted(workload("heaps")) as target:
        found = inspect("-p", target.pid, *NO_REGISTERS)
    assert found.total(reach="unreachable")[1] == pytest.approx(2000, rel=0.01)
    assert "--pause" in warnings(found.report.process)


@pytest.fixture(scope="module")
def shop():
    with Target(workload("objects", "shop", 1000)) as target:
        target.run_to("stocked")
        yield target


def test_objects_have_their_types_and_holders(shop):
    found = inspect("-p", shop.pid, "--fail-on", "unreachable", status=3)
    (sessions,) = found.rows(type="Session", holder="g_sessions")
    assert (sessions["live_count"], sessions["reach"]) == (5000, "reachable")
    path = [(frame["kind"], frame["function"]) for frame in sessions["frames"]]
    assert path == [("type", "Session"), ("type", "[array of pointers]"), ("holder", "g_sessions")]
    assert found.total(type="store::Entry<double>", holder="store::entries")[1] == 5000
    assert re.search(r"5,\d\d\d .* lru\n +9\.\d\d MiB +5,000 .* \[string\]", found.stdout)
    (finding,) = found.findings
    assert (finding["kind"], finding["type"], finding["holder"]) == ("unreachable", "Context", None)
    assert finding["bytes"] == found.total(reach="unreachable")[0]
    assert found.total(reach="unreachable", type="Session")[1] == pytest.approx(1000, abs=1)


@pytest.mark.parametrize(
    ("key", "line"), [("type", r"6,000 .* Session\n.* g_sessions"), ("size", r"1-2 KiB.*under lru")]
)
def test_it_sums_by_type_or_size(shop, key, line):
    assert re.search(line, inspect("-p", shop.pid, "--by", key).stdout)


def test_past_its_memory_cap_it_keeps_the_totals(shop):
    whole, capped = inspect("-p", shop.pid), inspect("-p", shop.pid, "--max-memory", "100KiB")
    assert capped.total() == capped.total(reach="unknown", holder=None) == whole.total()
    assert capped.total(type="Session") == whole.total(type="Session")
    assert not capped.findings and "--max-memory" in warnings(capped.report.process)


@pytest.mark.host
def test_every_format_report_and_diff_take_the_result(tmp_path):
    endings = ["folded", "csv", "svg", "html", "prom", "speedscope.json"]
    with Target(workload("objects", "shop", 1000)) as target:
        target.run_to("stocked")
        files = [word for ending in [*endings, "db"] for word in ("-o", tmp_path / f"before.{ending}")]
        before = inspect("-p", target.pid, *files)
        target.run_to("done")
        inspect("-p", target.pid, "-o", tmp_path / "after.db")
    assert all("g_sessions" in (tmp_path / f"before.{ending}").read_text() for ending in endings)
    assert "g_sessions;[array of pointers];Session;" in (tmp_path / "before.folded").read_text()

    def run(*words):
        return livebytes(*words).stdout

    assert run("report", tmp_path / "before.db") == before.stdout
    assert re.search(
        r"\+3\.\d\d MiB.* Context .*unreachable", run("diff", tmp_path / "before.db", tmp_path / "after.db")
    )
    (tmp_path / "known").write_text("Context\n")
    assert "unreachable" not in run("report", tmp_path / "before.db", "--suppress", tmp_path / "known")


@pytest.mark.host
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
@pytest.mark.parametrize("lost", [0, 1000])
def test_under_load_only_what_is_lost_is_told(allocator, lost):
    with Target(under(allocator, workload("objects", "server", lost))) as target:
        target.run_to("serving")
        for flags in [(), ("--pause",)]:
            found = inspect("-p", target.pid, *flags)
            assert [finding["type"] for finding in found.findings] == ["Context"] * bool(lost)
            assert found.total(reach="unreachable")[0] <= lost * 4600 + 16384
            assert found.total(reach="unreachable", type="Context")[1] >= lost * 0.97
            # The queue has 200,000 links. Stale pointers take a few, and none may take it whole.
            misplaced = [row for row in found.rows(type="Link") if row["holder"] not in (None, "g_queue")]
            assert total_of(misplaced)[1] < 20_000


@pytest.mark.parametrize(("gap", "words"), [(3, "Fragmentation keeps it"), (1000, "malloc_trim"), (0, None)])
def test_freed_memory_is_measured_and_is_retention_unless_it_is_used_again(gap, words):
    with Target(workload("heaps", "freed", gap)) as target:
        target.run_to("done")
        found = inspect("-p", target.pid)
    process = found.report.process
    assert found.kinds == ["retention"] * bool(words)
    assert sum(process["rss_account"].values()) == process["rss_bytes"]
    if words:
        assert words in found.findings[0]["message"] and found.findings[0]["basis"] == "measured"
        assert process["allocator"]["free_bytes"] == process["rss_account"]["held_by_allocator"]
        assert process["allocator"]["free_bytes"] == pytest.approx(65536 * 1008 * (1 - 1 / gap), rel=0.01)


def memory_of(pid):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return re.findall(r"^(?:Rss|Private_Dirty|Anonymous):.*", text, re.MULTILINE)


@pytest.mark.core
def test_reading_makes_neither_a_parent_nor_its_child_larger():
    with Target(workload("heaps", "forked")) as target:
        target.send()
        child = int(target.stdout.expect(r"^child (\d+)")[1])
        eventually(lambda: Path(f"/proc/{child}/syscall").read_text(), lambda call: "running" not in call)
        before = memory_of(target.pid), memory_of(child)
        found = inspect("-p", target.pid)
        assert (memory_of(target.pid), memory_of(child)) == before
    assert found.total(pid=child)[0] == found.total(pid=target.pid)[0] > 100 * MIB


@pytest.mark.host
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTSTP])
def test_a_pause_ends_with_livebytes(number):
    with Target(workload("objects", "table", 4_000_000)) as target:
        target.run_to("serving")

        def is_paused():
            return "tracing stop" in Path(f"/proc/{target.pid}/status").read_text()

        with Child([LIVEBYTES, "inspect", "-p", target.pid, "--pause"]) as inspector:
            eventually(is_paused, bool)
            inspector.signal(number)
            assert inspector.wait() in (-number, 128 + number)
        assert not is_paused()
        target.send()
        target.stdout.expect("^requests")


@pytest.mark.parametrize("allocator", ["tcmalloc", "mimalloc"])
def test_another_allocator_is_said_not_to_be_read(allocator):
    with planted(under(allocator, workload("heaps"))) as target:
        found = inspect("-p", target.pid)
    assert re.search(f"the allocator in lib{allocator}.* is not read", warnings(found.report.process))
    assert not found.findings


@pytest.mark.host
def test_it_needs_only_the_right_to_read_the_process():
    without_capabilities = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    with planted([*without_capabilities, *workload("heaps")]) as target:
        assert "unreachable" in inspect("-p", target.pid, prefix=without_capabilities).kinds
    with planted(workload("heaps")) as target:
        words = [*without_capabilities, LIVEBYTES, "inspect", "-p", str(target.pid)]
        refused = subprocess.run(words, capture_output=True, text=True, check=False)
    assert refused.returncode == 1 and "CAP_SYS_PTRACE" in refused.stderr
