"""Python's objects in a running interpreter: by type and holder from the census, and by line from their births."""

import json
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

from live.census import gcore, inspect, total_of, wait_until_idle
from live.children import TIMEOUT, eventually
from live.harness import LIVEBYTES, MIB, Target, attach
from live.pythons import DEBIAN, PYTHONS, SCRIPTS, TOOLS, installation, python_frames, script_line
from live.report import warnings
from live.serving import serve
from live.verdicts import named_line

COUNT = 3000
HOLDERS = {
    "InGlobal": "__main__.CACHE",
    "InAttribute": "__main__.STORE.rows",
    "InClass": "__main__.Store.shared",
    "InSlot": "__main__.SLOTTED.items",
    "InLruCache": "__main__.Store.lookup (lru_cache)",
    "InOddList": "__main__.TYPED",
    "InDefault": "__main__.remember.__defaults__",
    "InClosure": "__main__.count.__closure__.tally",
    "InHistory": "Trainer.history",
    "InThread": "work.<locals>.scratch",
    "InGenerator": "produce.<locals>.batch",
    "InCoroutine": "wait_for.<locals>.payload",
    "InNamelessAttribute": "__main__.STORE",
    "InNamelessGlobal": "__main__",
}
# The collector leaves out those of these that hold no container. Before 3.11 it also has a type for frames.
PARTLY_TRACKED = {"tuple", "dict", "frozenset", "frame"}
QUICK = ("--interval", "500ms", "--max-overhead", "20%", "--max-cpu", "30%")


@pytest.fixture(params=PYTHONS, ids=installation)
def python(request, tool):
    path = tool(request.param)
    if b"free-threading" in subprocess.check_output([path, "-VV"]):
        pytest.skip("its objects are not read")
    return path


def holding(python, env=None):
    target = Target([python, SCRIPTS / "holders.py"], env)
    wait_until_idle(target)
    return target


def scenario(*arguments):
    return Target([DEBIAN, SCRIPTS / "objects.py", *arguments])


def assert_holders(found):
    for kind, holder in HOLDERS.items():
        assert found.total(type=kind)[1] == COUNT
        assert found.total(type=kind, holder=holder)[1] > 0.95 * COUNT, kind


@pytest.mark.host
def test_objects_have_their_types_and_holders(python):
    with holding(python) as target:
        found = inspect("-p", target.pid)
        tracked = json.loads(target.stdout.lines[0].partition(" ")[2])
    assert_holders(found)
    counts = Counter()
    for row in found.rows():
        if row["type"] and not row["type"].startswith("data of"):
            counts[row["type"].rpartition(".")[2]] += row["live_count"]
    common = {kind: count for kind, count in tracked.items() if count > 300 and kind not in PARTLY_TRACKED}
    assert len(common) > 20
    assert {kind: counts[kind] for kind in common} == pytest.approx(common, rel=0.01)

    garbage = [row for row in found.rows(type="InCycle") if "awaits the collector" in row["frames"][-1]["function"]]
    assert total_of(garbage)[1] > 0.95 * COUNT
    assert found.kinds == [] and warnings(found.report.process) == ""
    assert "hunter" not in json.dumps(found.report.json)


@pytest.mark.core
def test_the_lines_of_small_objects_are_seen_in_this_python():
    target = Target([sys.executable, "-S", SCRIPTS / "cases.py", "few_objects"])
    with target, attach(target, "--view", "python,objects") as tracer:
        target.run_to("done")
        report = tracer.stop()
    stacks = report.stacks("few_objects", view="python")
    assert sum(stack["live_count"] for stack in stacks if stack["live_bytes"] == 133 * stack["live_count"]) == 300
    assert any(row["holder"] == "__main__.kept" for row in report.stacks(view="objects"))


@pytest.mark.host
def test_objects_are_found_in_mallocs_blocks_too():
    with holding(DEBIAN, {"PYTHONMALLOC": "malloc"}) as target:
        assert_holders(inspect("-p", target.pid))


@pytest.mark.host
@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_an_object_holds_nothing_by_what_its_block_had_before(python, allocator):
    with Target([python, SCRIPTS / "objects.py", "reused_blocks"], {"PYTHONMALLOC": allocator}) as target:
        found = inspect("-p", target.pid, "--pause")
    assert [found.total(type="bytearray", holder=f"__main__.{name}")[1] for name in ("RECENT", "HISTORY")] == [0, 0]
    # In about one run of 700, stale words elsewhere in the interpreter take a few.
    assert found.total(type="bytearray", holder="reused_blocks.<locals>.own")[1] > 950


@pytest.mark.host
def test_a_python_that_cannot_be_read_says_why_and_keeps_its_native_census():
    with holding(DEBIAN, {"PYTHONMALLOC": "debug"}) as target:
        found = inspect("-p", target.pid)
    assert "PYTHONMALLOC" in warnings(found.report.process)
    assert found.total()[0] > MIB and found.kinds == []


@pytest.mark.host
def test_a_core_has_its_objects_and_damage_to_it_harms_nothing(tmp_path):
    with holding(DEBIAN) as target:
        core = gcore(target, tmp_path)
    assert_holders(inspect("--core", core))
    words, chance = memoryview(bytearray(core.read_bytes())).cast("Q"), random.Random(1)
    in_use = [place for place in range(4096, len(words) - 8192) if words[place]]
    for _ in range(6):
        for place in chance.sample(in_use, 3000):
            words[place] = chance.choice([0, words[chance.choice(in_use)], chance.getrandbits(chance.randint(1, 64))])
        core.write_bytes(words)
        done = subprocess.run([LIVEBYTES, "inspect", "--core", core], capture_output=True, timeout=TIMEOUT, check=False)
        assert done.returncode == 0, done.stderr


@pytest.mark.host
def test_buffers_belong_to_their_owners():
    with scenario("arrays") as target:
        found = inspect("-p", target.pid)
    for kind, holder, mebibytes in [
        ("data of numpy.ndarray", "__main__.ARRAYS", 24),
        ("bytes", "__main__.BYTES", 5),
        ("data of Tensor", "__main__.TENSORS", 28),
    ]:
        assert found.total(type=kind, holder=holder)[0] == pytest.approx(mebibytes * MIB, rel=0.01)
    assert found.kinds == []


@pytest.mark.host
@pytest.mark.parametrize("pool", ["mimalloc", "jemalloc", "system"])
def test_columns_belong_to_their_tables(tool, pool):
    command = [tool(f"{TOOLS}/web/bin/python3"), SCRIPTS / "objects.py", "tables"]
    with Target(command, {"ARROW_DEFAULT_MEMORY_POOL": pool}) as target:
        found = inspect("-p", target.pid)
    assert found.total(holder="__main__.TABLES")[0] == pytest.approx(40 * MIB, rel=0.05)
    assert found.total(holder="__main__.FRAMES")[0] == pytest.approx(48 * MIB, rel=0.05)
    assert found.kinds == []


@pytest.mark.host
def test_an_autograd_graph_belongs_to_the_variable_that_has_its_newest_node():
    with scenario("summed_losses") as target:
        found = inspect("-p", target.pid, "--pause")
    nodes = "torch::autograd::generated::AddBackward0"
    assert found.total(type=nodes, holder="summed_losses.<locals>.total")[1] > 0.95 * 300
    assert found.total(holder="summed_losses.<locals>.total")[0] > 0.9 * 300 * 16 * 512 * 4


@pytest.mark.host
def test_objects_with_a_reference_too_many_are_unreachable():
    with scenario("extra_references") as target:
        found = inspect("-p", target.pid, "--fail-on", "unreachable", status=3)
    assert found.total(type="Visit", reach="unreachable")[1] > 19_900
    assert found.findings[0]["type"] == "Visit"


@pytest.mark.host
def test_a_few_lost_objects_count_with_all_that_they_hold():
    with scenario("lost_buffers") as target:
        found = inspect("-p", target.pid)
    # Stale words in the interpreter keep up to a third of the 20 reachable.
    assert found.kinds == ["unreachable"] and found.findings[0]["bytes"] > 8 * MIB


@pytest.mark.host
def test_the_free_room_in_pools_is_measured():
    with scenario("few_survivors") as target:
        found = inspect("-p", target.pid)
    allocator = found.report.process["allocator"]
    assert allocator["pool_in_use_bytes"] < 5 * MIB and allocator["pool_free_bytes"] > 50 * MIB
    assert found.kinds == ["retention"] and "Python's pools" in found.findings[0]["message"]


@pytest.mark.host
def test_bytes_by_line_agree_with_tracemalloc(python):
    script = SCRIPTS / "kinds.py"
    twin = subprocess.run([python, script, "tracemalloc"], input="\n\n", capture_output=True, text=True, check=True)
    truth = {int(line): size for line, size in json.loads(twin.stdout.splitlines()[1]).items() if size > 50_000}
    with Target([python, script]) as target, attach(target, "--view", "python") as tracer:
        target.run_to("done")
        stacks = tracer.stop().stacks(view="python")
    if not any(stack["estimated"] for stack in stacks):
        pytest.skip("its allocator is probed, which knows nothing of free lists")
    found = Counter()
    for stack in stacks:
        if python_frames(stack, "file")[:1] == [str(script)]:
            found[python_frames(stack, "line")[0]] += stack["live_bytes"]
    assert len(truth) >= 14
    assert {line: size for line, size in found.items() if size > 50_000} == pytest.approx(truth, rel=0.1)
    assert found[script_line("kinds.py", "temporary")] + found[script_line("kinds.py", "temporaries")] == 0


@pytest.mark.host
def test_serve_names_the_line_and_holder_of_small_objects_among_their_like():
    line = f"objects.py:{script_line('objects.py', 'entry')}"

    def named():
        findings = [finding for finding in server.snapshot()["findings"] if named_line(finding)]
        assert {named_line(finding) for finding in findings} <= {line}
        return findings

    with scenario("requests", "leaks") as target, serve("-p", target.pid, *QUICK) as server:
        (finding,) = eventually(named, bool)
        assert "python" not in server.snapshot()["views"]
    assert (finding["holder"], finding["basis"]) == ("__main__.HISTORY", "inferred")


@pytest.mark.host
def test_the_same_program_without_its_leak_is_labelled_and_has_no_finding():
    def is_labelled(snapshot):
        assert snapshot["findings"] == []
        rows = [row for row in snapshot["stacks"] if row["view"] == "inferred" and row["holder"] == "__main__.RECENT"]
        return any(row["observed_blocks"] for row in rows) and time.monotonic() > end

    with scenario("requests") as target, serve("-p", target.pid, *QUICK) as server:
        end = time.monotonic() + 8
        eventually(server.snapshot, is_labelled)
