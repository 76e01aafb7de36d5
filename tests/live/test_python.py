"""Python frames among native ones, and the `python` view."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from live.harness import BUILD, LISTEN, Target, Tracer, attach, launch, workload
from live.pythons import DEBIAN, PYTHONS, SCRIPTS, installation, python_frames, script_line
from live.report import names

CASES = SCRIPTS / "cases.py"
EXTENSION = BUILD / "tests/workloads/libextension.so"
BLOCK = 123_456
LOADER = next(Path("/lib").glob("*-linux-gnu/ld-linux-*.so.*"))
KEEPING = f"def embedded(): return bytearray({BLOCK - 1})\nkept = embedded()"
LIBPYTHON = "libpython{}.{}.so.1.0".format(*sys.version_info)


@pytest.fixture(params=PYTHONS, ids=installation)
def python(request, tool):
    return tool(request.param)


def case(python, *arguments):
    return [python, "-S", CASES, *arguments]


def blocks(report, size=BLOCK):
    return [stack for stack in report.stacks() if stack["live_bytes"] == size * stack["live_count"]]


def kept_by_refill(report):
    line = script_line("cases.py", "refill")
    stacks = [s for s in report.stacks("refill", view="python") if python_frames(s, "line")[0] == line]
    return sum(stack["live_bytes"] for stack in stacks)


@pytest.mark.core
def test_python_frames_lie_among_native_ones():
    with Target(case(sys.executable, "simple")) as target, attach(target, "--view", "heap") as tracer:
        target.run_to("done")
        (stack,) = blocks(tracer.stop())
        assert f"cases.py:{script_line('cases.py', 'simple')}  in simple < <module>\n" in tracer.stdout.text()
    assert python_frames(stack, "function") == ["simple", "<module>"]
    assert python_frames(stack, "file") == [str(CASES)] * 2
    assert stack["complete"] and stack["frames"][0]["kind"] == stack["frames"][-1]["kind"] == "native"


@pytest.mark.host
def test_lines_and_bytes_agree_with_tracemalloc(python):
    script = SCRIPTS / "lines.py"
    sites = json.loads(subprocess.check_output([python, "-S", "-X", "tracemalloc=16", script]))
    found, functions = Counter(), set()
    for stack in launch([python, "-S", script], "--view", "heap").stacks():
        # ctypes allocates a little for itself on its first call.
        if python_frames(stack, "file")[:1] == [str(script)] and stack["live_bytes"] >= 1000 * stack["live_count"]:
            found[tuple(python_frames(stack, "line"))] += stack["live_bytes"]
            functions.update(python_frames(stack, "function"))
    assert len(sites) >= 8
    assert {lines: size for lines, size in found.items() if size > 100_000} == {tuple(k): v for k, v in sites}
    assert {"produce", "delegate", "wait", "Cache.remember.<locals>.größe_数"} <= functions


@pytest.mark.host
def test_a_thread_that_released_the_gil_has_its_own_frames(python):
    stack = launch(case(python, "released_gil", EXTENSION)).stack("keep_when_resumed")
    functions = python_frames(stack, "function")
    assert functions[0].endswith("in_c") and functions[-1].endswith("_bootstrap")
    assert stack["live_bytes"] == BLOCK


@pytest.mark.host
def test_a_native_thread_has_native_frames_while_the_gil_is_held():
    stack = launch(case(DEBIAN, "native_thread", EXTENSION)).stack("keep_in_native_thread")
    assert (stack["live_bytes"], python_frames(stack, "function")) == (BLOCK, [])


@pytest.mark.host
def test_a_launcher_execs_python():
    (stack,) = blocks(launch(["sh", "-c", 'exec "$@"', "sh", *case(DEBIAN, "simple")]))
    assert python_frames(stack, "function") == ["simple", "<module>"]


@pytest.mark.host
def test_a_c_program_embeds_python():
    (stack,) = blocks(launch(workload("embedder", LIBPYTHON, KEEPING)))
    assert python_frames(stack, "function") == ["embedded", "<module>"]
    assert names(stack).index("main") > names(stack).index("<module>")


@pytest.mark.host
def test_the_cold_part_of_the_eval_loop_gives_the_same_frames(python):
    stacks = blocks(launch(case(python, "rare_instructions")))
    assert len({python_frames(stack, "line")[1] for stack in stacks}) == 8
    assert {tuple(python_frames(stack, "function")[1:]) for stack in stacks} == {("rare_instructions", "<module>")}


@pytest.mark.host
def test_discarded_functions_keep_their_names(python):
    stacks = blocks(launch(case(python, "discarded_functions")), 1 << 20)
    assert sorted(python_frames(s, "function")[0] for s in stacks) == sorted(f"made_{n}" for n in range(50))


@pytest.mark.host
def test_arenas_are_not_blamed_on_whoever_asked_last():
    report = launch(case(DEBIAN, "pools", 1_000_000))
    assert report.live("[pymalloc arenas]", view="mapped")[0] >= 20_000 * 133
    assert report.live("drop", view="mapped") == (0, 0)
    assert report.live("drop")[0] < 1 << 20  # pymalloc's index of its arenas


@pytest.mark.host
def test_the_python_view_of_a_launched_script_is_exact(python):
    report = launch(case(python, "pools", 30_000), "--view", "python")
    if subprocess.check_output([python, "-VV"]).count(b"free-threading") and report.process["warnings"]:
        # Such a build refuses PYTHONMALLOC=malloc.
        assert "small objects are not known" in str(report.process["warnings"])
        assert {stack["estimated"] for stack in report.stacks(view="python")} == {True}
        return
    size = int(subprocess.check_output([python, "-S", "-c", "print(bytes(100).__sizeof__())"]))
    assert kept_by_refill(report) == 20_000 * size
    assert report.live("drop", view="python")[0] < 1000
    assert not any(stack["estimated"] for stack in report.stacks(view="python"))


@pytest.mark.host
@pytest.mark.parametrize("allocator", ["malloc", "pymalloc"])
def test_the_python_view_of_an_attached_script_says_whether_it_is_exact(allocator):
    target = Target(case(DEBIAN, "pools", 1000), {"PYTHONMALLOC": allocator})
    with target, attach(target, "--view", "python") as tracer:
        target.run_to("done")
        report = tracer.stop()
    inlined = allocator == "pymalloc"
    assert ("% of Python's pools" in str(report.process["warnings"])) == inlined
    assert {stack["estimated"] for stack in report.stacks(view="python")} == {inlined}
    assert kept_by_refill(report) == 20_000 * sys.getsizeof(bytes(100))
    assert report.live("drop", view="python")[0] < 1000
    assert report.json["views"] == ["python"]


@pytest.mark.host
def test_a_thread_in_a_subinterpreter_has_that_ones_frames(python):
    with Target(case(python, "subinterpreters")) as target, attach(target, "--view", "heap") as tracer:
        target.run_to("made")
        stacks = blocks(tracer.stop())
    assert sorted(python_frames(stack, "function")[0] for stack in stacks) == ["in_first", "in_main", "in_second"]


@pytest.mark.host
@pytest.mark.parametrize(
    "command",
    [[LOADER, DEBIAN, "-c", KEEPING], workload("embedder", LIBPYTHON, KEEPING, "finalise")],
    ids=["loader", "embedded"],
)
def test_tables_freeze_at_finalisation_whatever_the_program_is_called(command):
    (stack,) = blocks(launch(command))
    assert python_frames(stack, "function") == ["embedded", "<module>"]


@pytest.mark.host
def test_a_program_that_outlives_its_python_is_traced_again():
    with Tracer(*LISTEN, "--", *workload("embedder", LIBPYTHON, KEEPING, "outlive")) as tracer:
        tracer.stdout.expect("^finalised$")
        tracer.stderr.expect("lived on after its Python shut down")
        tracer.finish()
        report = tracer.report()
    assert report.live("after_python") == (654_321, 1)
    assert blocks(report) == []
