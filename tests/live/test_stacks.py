"""Stacks are whole without frame pointers, and their frames are rightly named."""

from pathlib import PurePath

import pytest

from live.harness import Target, attach, launch, source_line, workload
from live.marks import with_core
from live.report import names


def own_names(stack, module="stacks"):
    """The program's own functions: libc's names depend on whether its debug file is installed."""
    return [frame["function"] for frame in stack["frames"] if frame["module"] == module]


def place(frame):
    return PurePath(frame["file"]).name, frame["line"]


FROM_MAIN = ["run_scenario", "main", "_start"]

SCENARIOS = {
    "through_new": (8, ["Cache::remember", "handle_request", "through_new", *FROM_MAIN]),
    "in_inlined": (1001, ["inlined_leak", "in_inlined", *FROM_MAIN]),
    "in_callback": (1002, ["compare", "in_callback", *FROM_MAIN]),
    "in_signal 0": (1003, ["on_signal", "in_signal", *FROM_MAIN]),
    "in_signal 1": (1003, ["on_signal", "in_signal", *FROM_MAIN]),
    "recurse 250": (1004, ["recurse"] * 250 + FROM_MAIN),
    "in_thread": (1005, ["thread_body"]),
    "with_alloca 5000": (1006, ["below_alloca", "with_alloca", *FROM_MAIN]),
    "ends_in_call": (1007, ["leak_and_exit", "ends_in_call", *FROM_MAIN]),
}


@pytest.mark.parametrize("scenario", with_core(SCENARIOS, "through_new", "in_signal 1"))
def test_every_caller_is_found(scenario):
    size, functions = SCENARIOS[scenario]
    stack = launch(workload("stacks", *scenario.split())).stack(functions[0])
    assert own_names(stack) == functions
    assert (stack["live_bytes"], stack["live_count"], stack["complete"]) == (size, 1, True)


def test_a_stack_starts_at_the_caller_of_malloc():
    first, second, *_ = launch(workload("stacks", "through_new")).stack("Cache::remember")["frames"]
    assert first["function"] == "operator new"
    assert first["module"].startswith("libstdc++")
    assert place(second) == ("stacks.cpp", source_line("stacks.cpp", "remember"))


def test_an_inlined_frame_and_its_caller_have_their_own_lines():
    inner, outer, *_ = launch(workload("stacks", "in_inlined")).stack("inlined_leak")["frames"]
    assert place(inner) == ("stacks.cpp", source_line("stacks.cpp", "inlined_leak"))
    assert place(outer) == ("stacks.cpp", source_line("stacks.cpp", "in_inlined"))
    assert (inner["inlined"], outer["inlined"]) == (True, False)
    assert inner["address"] == outer["address"]


def test_a_stack_too_deep_to_walk_is_marked_and_still_exact():
    stack = launch(workload("stacks", "recurse", 1000)).stack("recurse")
    assert (stack["live_bytes"], stack["complete"]) == (1004, False)
    assert names(stack).count("recurse") >= 256


@pytest.mark.parametrize("program", with_core(["quick", "quick_split"], "quick"))
def test_a_program_that_exits_at_once_is_named_from_its_own_or_a_separate_debug_file(program):
    report = launch(workload(program))
    stack = report.stack("hidden_leak")
    assert report.live() == (4321, 1)
    assert own_names(stack, program) == ["hidden_leak", "main", "_start"]
    assert place(stack["frames"][0]) == ("quick.c", source_line("quick.c", "hidden_leak"))


def test_a_stripped_frame_has_module_and_address_and_no_neighbours_name():
    named = launch(workload("quick")).stack("hidden_leak")["frames"][0]
    (stack,) = launch(workload("quick_stripped")).stacks()
    frame = stack["frames"][0]
    assert (frame["function"], frame["file"], frame["line"]) == (None, None, None)
    assert (frame["module"], frame["address"]) == ("quick_stripped", named["address"])
    assert (stack["live_bytes"], stack["complete"]) == (4321, True)


def test_one_program_at_two_addresses_has_the_same_frames():
    command = workload("stacks", "through_new")
    with Target(command) as first, Target(command) as second, attach([first, second]) as tracer:
        assert (first.finish(), second.finish()) == (0, 0)
        report = tracer.report()
    one, other = (report.stack("Cache::remember", pid=target.pid) for target in (first, second))
    assert one["frames"] == other["frames"]
    assert one["process_id"] != other["process_id"]
    assert one["live_bytes"] == other["live_bytes"] == 8
