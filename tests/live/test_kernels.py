"""Each fallback for an older kernel gives the same answers, and `doctor` tells which are in use."""

import re

import pytest

from live.children import Child
from live.harness import LIVEBYTES, Target, attach, launch, open_files, workload
from live.report import names

FALLBACKS = ["session-links", "multi-links", "cookies", "lazy-maps", "return-probes", "cookies,lazy-maps,multi-links"]


def doctor(*arguments, prefix=(), status=0):
    with Child([*prefix, LIVEBYTES, "doctor", *arguments]) as child:
        assert child.finish() == status, child.stdout.text()
        return child.stdout.text()


def summary(report):
    return sorted((stack["live_bytes"], stack["live_count"], str(names(stack))) for stack in report.stacks())


@pytest.mark.parametrize("disabled", FALLBACKS)
def test_a_fallback_gives_the_same_stacks_and_bytes(disabled):
    command = workload("accounting", "family")
    expected = summary(launch(command))
    assert len(expected) >= 8
    assert summary(launch(command, "--disable", disabled)) == expected


def test_exit_probes_work_beside_another_tracers_return_probes():
    command = workload("accounting", "family")
    with Target(command) as other, attach(other):
        assert summary(launch(command, "--disable", "return-probes")) == summary(launch(command)) != []


def test_the_switch_really_attaches_through_perf_events():
    with Target(workload("accounting", "family")) as target, attach(target, "--disable", "multi-links") as tracer:
        assert "uprobe_multi" not in tracer.descriptors(r"^link_type:\s+(\S+)")
        assert "anon_inode:[perf_event]" in open_files(tracer.pid)


@pytest.mark.core
def test_doctor_measures_probes_and_lists_what_it_would_probe():
    with Target(workload("accounting", "family")) as target:
        text = doctor("-p", target.pid)
    assert float(re.search(r"([\d.]+) us on an emulated instruction", text)[1]) > 0
    assert re.search(r"would probe \S+/libc.so.6", text)
    assert re.search(r"heap +at entry +emulated +free\n", text)
    assert "FAIL" not in text


def test_doctor_names_a_fallback_and_its_fix():
    assert re.search(r"no multi-links: .*\n +fix: ", doctor("--disable", "multi-links"))


def test_doctor_gives_the_fix_for_missing_privileges():
    text = doctor(prefix=["setpriv", "--bounding-set=-all", "--inh-caps=-all"], status=1)
    assert re.search(r"FAIL .*\n +fix: run as root", text)
    assert "add CAP_SYS_PTRACE" in text


def test_doctor_fails_for_a_missing_process():
    assert "no such process" in doctor("-p", 2**22 + 1, status=1)
