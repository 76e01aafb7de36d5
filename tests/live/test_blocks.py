"""What memleak's users reach for: a stack's blocks, a line for each call, and sorting by count."""

import re
import subprocess
import sys

import pytest

from live.harness import LIVEBYTES, Target, attach

SCRIPT = """
import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
def large(): return [libc.malloc(size) for size in (100_001, 100_003, 100_002)]
def small(): return [libc.malloc(1001) for _ in range(50)]
def brief(): libc.free(ctypes.c_void_p(address := libc.malloc(7777))); return [address]
input("ready\\n")
print(*large(), *small(), *brief(), flush=True)
input()
"""

pytestmark = pytest.mark.host


def trace(*flags):
    with Target([sys.executable, "-c", SCRIPT]) as target, attach(target, "--view", "heap", *flags) as tracer:
        target.send()
        addresses = [hex(int(word)) for word in target.stdout.expect(r"^[\d ]+$")[0].split()]
        return tracer.stop(), addresses, tracer.stdout.text(), tracer.stderr.text(), target.pid


def test_the_largest_blocks_of_each_stack_are_listed():
    report, addresses, text, *_ = trace("--blocks", 2)
    largest = [{"address": addresses[1], "size": 100_003}, {"address": addresses[2], "size": 100_002}]
    assert report.stacks("large")[0]["blocks"] == largest
    assert f"{addresses[1]}  100003 B" in text and addresses[0] not in text


def test_each_call_gets_a_line():
    _, addresses, _, lines, pid = trace("--calls")
    calls = re.findall(r"^\d+\.\d{6} tid (\d+) heap (alloc|free) (\w+) (\d+) \w+ (.*)$", lines, re.MULTILINE)
    assert [call for call in calls if call[3] == "7777"] == [
        (str(pid), verb, addresses[-1], "7777", "<string>:7") for verb in ("alloc", "free")
    ]
    assert [call[2] for call in calls if call[3] == "1001"] == addresses[3:-1]


@pytest.mark.parametrize(("key", "first"), [("size", 5), ("COUNT", 6)])
def test_stacks_can_be_sorted_by_count(key, first, tmp_path):
    live = trace("--sort", key, "--top", 1, "-o", tmp_path / "run.db")[2]
    command = [LIVEBYTES, "report", tmp_path / "run.db", "--sort", key, "--top", "1"]
    for text in (live, subprocess.run(command, check=True, capture_output=True, text=True).stdout):
        assert re.search(r"<string>:(\d+)", text)[1] == str(first)
