"""inspect --core: the heap, the threads' stacks, and damage."""

import re
import subprocess

import pytest

from live.census import crash, dumping, gcore, inspect, planted, said
from live.glibcs import build_for
from live.harness import LIVEBYTES, Target, workload
from live.report import names, warnings
from live.test_allocators import under

DAMAGE = {
    1: "the header of the block at .* has been overwritten.*most likely been written past its end",
    2: "the header of the block at .* has been overwritten",
    3: "the header of the heap's free end",
    4: r"the link in the freed block at .* \(40 B, in a thread's cache\)",
    5: r"the link in the freed block at .* \(40 B, in a fast bin\)",
    6: "the link in the freed block at .* in a bin",
    7: "is on its list twice",
}


def core_of_damaged(program, how, folder):
    with Target([*dumping(folder), *program, "damaged", how]) as target:
        target.run_to("damaged")
        return crash(target, folder), said(target, "before")


@pytest.mark.parametrize(
    "writer", [pytest.param("kernel", marks=pytest.mark.core), pytest.param("gcore", marks=pytest.mark.host)]
)
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_core_has_the_same_objects_as_its_process(writer, allocator, tmp_path):
    with planted([*dumping(tmp_path), *under(allocator, workload("heaps"))]) as target:
        live = inspect("-p", target.pid, "--pause")
        if writer == "kernel":
            target.signal(6)
            target.wait()
        found = inspect("--plain", "--core", crash(target, tmp_path) if writer == "kernel" else gcore(target, tmp_path))
    assert found.total() == live.total() and found.total(holder="kept_list") == live.total(holder="kept_list")
    assert found.total(reach="unreachable") == pytest.approx(live.total(reach="unreachable"), rel=0.01)
    assert set(found.kinds) == {"unreachable"} | ({"fatal_signal"} if writer == "kernel" else set())
    assert (found.report.process["pid"], warnings(found.report.process)) == (target.pid, "")
    assert len(found.report.stacks(view="threads")) == 2
    assert found.report.stack("keep_on_a_thread", view="threads")["complete"]
    assert found.report.stack("main", view="threads")["labels"] == {"thread": str(target.pid)}
    assert "keep_on_a_thread" in found.stdout


@pytest.mark.parametrize("how", DAMAGE)
def test_damage_is_named_with_the_block_before_it(how, tmp_path):
    core, before = core_of_damaged(workload("heaps"), how, tmp_path)
    damage, death = inspect("--core", core, "--fail-on", "heap_corruption", status=3).findings
    assert (damage["kind"], damage["holder"], death["kind"]) == ("heap_corruption", "victims", "fatal_signal")
    assert re.search(DAMAGE[how], damage["message"]) and f"{before:#x}" in damage["message"]
    assert "4141" not in damage["message"].replace(f"{before:#x}"[:-3], "")
    assert "damaged" in names({"frames": death["stacks"]["at"]})


@pytest.mark.host
@pytest.mark.parametrize("release", ["bullseye", "forky"])
@pytest.mark.parametrize("how", [0, 1, 4])
def test_only_a_damaged_heap_is_called_so_on_other_versions(release, how, tmp_path):
    core, _ = core_of_damaged([build_for(release, "heaps", tmp_path)], how, tmp_path)
    assert inspect("--core", core).kinds == ["heap_corruption"] * bool(how) + ["fatal_signal"]


@pytest.mark.host
def test_a_busy_healthy_program_that_is_killed_has_no_damage_and_has_lost_nothing(tmp_path):
    with Target([*dumping(tmp_path), *workload("objects", "server")]) as target:
        target.run_to("serving")
        target.signal(6)
        target.wait()
        assert inspect("--core", crash(target, tmp_path)).kinds == ["fatal_signal"]


def test_a_cut_core_gives_a_warning_and_no_verdict(tmp_path):
    core, _ = core_of_damaged(workload("heaps"), 0, tmp_path)
    whole = core.read_bytes()
    for size in (len(whole) - 20_000, len(whole) // 2, 30_000):
        core.write_bytes(whole[:size])
        found = inspect("--core", core)
        assert "cut short" in warnings(found.report.process) and found.kinds == ["fatal_signal"]
    for content, cause in [(whole[:200], "cut short"), (b"(\xb5/\xfd" + bytes(100), "not a core file; unpack")]:
        core.write_bytes(content)
        refused = subprocess.run([LIVEBYTES, "inspect", "--core", core], capture_output=True, text=True, check=False)
        assert refused.returncode == 1 and cause in refused.stderr


def test_another_build_lends_no_names_and_root_finds_the_right_one(tmp_path):
    program = tmp_path / "program"
    program.write_bytes(workload("heaps")[0].read_bytes())
    program.chmod(0o755)
    core, _ = core_of_damaged([program], 0, tmp_path)
    moved = tmp_path / "root" / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    program.write_bytes(workload("objects")[0].read_bytes())
    found = inspect("--core", core)
    assert "another build" in warnings(found.report.process) and found.total()[1] > 1000
    assert found.rows()[0]["holder"].startswith("program+0x")
    assert inspect("--core", core, "--root", tmp_path / "root").total(holder="kept_list")[1] == 1000
