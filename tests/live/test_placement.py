"""Wherever the probes go in an allocator, the bytes are exact and no return address changes."""

import platform
import re
import signal
from pathlib import Path

import pytest

from live.children import Child
from live.glibcs import RELEASES, build_for, glibc_of
from live.harness import LIVEBYTES, Target, attach, launch, run, workload
from live.marks import with_core
from live.test_allocators import PRELOADS, under, untraced

IS_X86 = platform.machine() == "x86_64"


def said(traced, name):
    return float(re.search(rf"^{name} (\S+)", traced.stdout, re.MULTILINE)[1])


def expect_exact(command):
    traced = run([*command, "calls", 400])
    assert traced.report.live("mix")[0] == said(traced, "all") > 0
    assert traced.report.live("mix", view="mapped")[0] == 0
    assert all(stack["complete"] for stack in traced.report.stacks())
    assert traced.report.lost() == {} and not traced.report.process["warnings"]


def expect_large_blocks_exact(command):
    traced = run([*command, "calls", 1500], "--min-size", "4KiB")
    assert traced.report.live("mix")[0] == said(traced, "large") > 0
    assert traced.report.live("mix", view="mapped")[0] == 0
    assert traced.report.lost() == {}


def calls_seen_of_1000_pairs(command, *flags):
    with Target([*command, "cached_pairs", 1000]) as target, attach(target, *flags) as tracer:
        target.finish()
        return tracer.report().process["probed_calls"]


def misuses(command):
    return [finding["kind"] for finding in launch(command, "--check").json["findings"]]


@pytest.mark.parametrize("allocator", with_core(PRELOADS, "glibc", "jemalloc"))
def test_a_mixture_of_calls_is_exact(allocator):
    expect_exact(under(allocator, workload("mixture")))


@pytest.mark.parametrize("allocator", with_core(PRELOADS, "glibc"))
def test_large_blocks_are_exact_under_min_size(allocator):
    expect_large_blocks_exact(under(allocator, workload("mixture")))


def test_small_cached_requests_meet_no_probe_under_min_size():
    assert 2000 <= calls_seen_of_1000_pairs(workload("mixture")) < 2010
    # On arm64 glibc's free may retag its pointer, so it keeps the probe at its entry.
    assert calls_seen_of_1000_pairs(workload("mixture"), "--min-size", "4KiB") < (10 if IS_X86 else 1010)


@pytest.fixture(scope="module", params=RELEASES)
def on_other_glibc(request, tmp_path_factory):
    """The command that runs the mixture on another glibc."""
    program = build_for(request.param, "mixture", tmp_path_factory.mktemp(request.param))
    with Target([program, "calls", 0]) as target:
        assert str(glibc_of(request.param).parent) in Path(f"/proc/{target.pid}/maps").read_text()
    return [program]


@pytest.mark.host
def test_other_versions_of_glibc_are_exact(on_other_glibc):
    expect_exact(on_other_glibc)
    expect_large_blocks_exact(on_other_glibc)
    assert calls_seen_of_1000_pairs(on_other_glibc, "--min-size", "4KiB") < (10 if IS_X86 else 1010)


@pytest.mark.host
def test_check_accuses_no_correct_program_on_other_versions_of_glibc(on_other_glibc):
    assert misuses([*on_other_glibc, "look_alikes"]) == []
    # glibc marks its cached blocks from 2.34.
    if RELEASES[0] not in str(on_other_glibc[0]):
        assert misuses([*on_other_glibc, "stale_write", 0]) == ["write_after_free"]


@pytest.mark.host
def test_large_blocks_in_glibcs_own_cache_are_seen_under_min_size(on_other_glibc):
    # From 2.42 this puts large blocks in the thread's cache too.
    expect_large_blocks_exact(["env", "GLIBC_TUNABLES=glibc.malloc.tcache_max=1000000", *on_other_glibc])


INTERRUPTIONS = ["on_another_stack", "jumping_out", "switching_stacks", "own_backtrace"]


@pytest.mark.parametrize("scenario", with_core(INTERRUPTIONS, "on_another_stack"))
def test_a_signal_inside_malloc_does_what_it_does_untraced(scenario):
    traced = run(workload("interrupted", scenario))
    assert (0, traced.stdout) == untraced(workload("interrupted", scenario))
    assert traced.report.live("afterwards") == (10_000, 10)


def test_a_crash_inside_glibcs_malloc_has_the_backtrace_that_it_has_untraced():
    command = workload("misuse", "own_backtrace")
    status, output = untraced(command)
    assert status == -signal.SIGABRT and "frames" in output
    assert run(command, status=128 + signal.SIGABRT).stdout == output


@pytest.mark.parametrize("allocator", with_core(PRELOADS, "glibc"))
def test_doctor_names_each_placement_and_no_allocator_has_a_return_probe(allocator):
    with (
        Target(under(allocator, workload("mixture", "calls"))) as target,
        Child([LIVEBYTES, "doctor", "-p", target.pid]) as doctor,
    ):
        assert doctor.finish() == 0
        text = doctor.stdout.text().partition("would probe")[2]
    assert re.search(r"heap +at exit +emulated +malloc\n", text)
    assert "return probe" not in text and " skip " not in text
