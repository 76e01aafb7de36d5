"""Stacks stay whole where NUMA balancing hides a process's pages from the probes."""

import contextlib
import re
import sys
from pathlib import Path

import pytest

from live.harness import MIB, Target, attach, livebytes, workload
from live.pythons import SCRIPTS, python_frames
from live.report import names, warnings

pytestmark = pytest.mark.guest

DEPTH = 40


@contextlib.contextmanager
def kernel_setting(name, value):
    path = Path("/proc/sys/kernel", name)
    before = path.read_text()
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(before)


@pytest.fixture
def listed_variables():
    if not re.search(r" (page_offset_base|memstart_addr)\n", Path("/proc/kallsyms").read_text()):
        pytest.skip("this kernel has no CONFIG_KALLSYMS_ALL")


def traced(command, view):
    with Target(command) as target, attach(target, "--view", view) as tracer:
        target.run_to("done")
        return tracer.stop()


@pytest.mark.core
@pytest.mark.usefixtures("listed_variables")
@pytest.mark.parametrize("pages", ["small", "huge"])
def test_frames_on_a_hidden_page_are_walked(pages):
    report = traced(workload("hidden", pages), "heap")
    assert names(report.stack("inner"))[:3] == ["inner", "middle", "outer"]
    assert not report.json["warnings"]


@pytest.mark.usefixtures("listed_variables")
def test_python_frames_that_the_kernel_has_hidden_keep_their_names_and_lines():
    report = traced([sys.executable, "-S", SCRIPTS / "balanced.py", DEPTH], "heap,resident")
    levels = range(DEPTH - 1, -1, -1)
    for view in ("heap", "resident"):
        stack = max(report.stacks(view=view), key=lambda row: row["live_bytes"])
        assert stack["complete"] and stack["live_bytes"] > 4 * MIB
        assert python_frames(stack, "function") == ["innermost", *(f"level_{n}" for n in levels), "<module>"]
        assert python_frames(stack, "file")[1:-1] == [f"file_{n}.py" for n in levels]
        assert python_frames(stack, "line")[1:-1] == [(n or 3000) + 2 for n in levels]


@pytest.mark.core
def test_a_kernel_that_hides_its_addresses_gets_a_warning():
    with kernel_setting("numa_balancing", 1), kernel_setting("kptr_restrict", 2):
        report = traced(workload("hidden", "small"), "heap")
        assert "pages that NUMA balancing hides, so" in livebytes("doctor").stdout
    assert not report.stack("inner")["complete"] and "outer" not in names(report.stack("inner"))
    assert "set kernel.numa_balancing to 0" in warnings(report.json)
