"""Input past a stated limit is refused by name under a memory cap, and planted files neither block nor mislead."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from live.children import Child
from live.harness import LIVEBYTES, MIB, ROOT, Target, attach, workload
from live.report import warnings
from live.serving import get, serve

GIB = 1 << 30
CAPPED = ["prlimit", f"--data={512 * MIB}", LIVEBYTES]


def copy_of(program, folder):
    return Path(shutil.copy(workload(program)[0], folder))


def replace_section(program, name, content, size):
    """Points a section at `content`, followed by a hole, at the end of the file. The program still runs."""
    elf = bytearray(program.read_bytes())
    (table,), (count, names) = struct.unpack_from("Q", elf, 0x28), struct.unpack_from("HH", elf, 0x3C)
    (names_start,) = struct.unpack_from("Q", elf, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        if elf.startswith(name + b"\0", names_start + struct.unpack_from("I", elf, header)[0]):
            struct.pack_into("QQ", elf, header + 24, len(elf), size)
    program.write_bytes(elf + content)
    os.truncate(program, len(elf) + size)


def warnings_about(program):
    with Target([program, "large"]) as target:
        with Child([*CAPPED, "trace", "-p", target.pid, "--duration", "200ms"]) as tracer:
            assert tracer.finish() == 0, tracer.stderr.text()
        assert target.finish() == 0
    return tracer.stdout.text()


def test_a_binary_past_the_limit_is_named(tmp_path):
    program = copy_of("accounting", tmp_path)
    os.truncate(program, 17 * GIB)
    assert re.search(r"accounting.* larger than the limit of 16.0 GiB", warnings_about(program))


@pytest.mark.parametrize("section", [b".eh_frame", b".symtab"])
def test_a_section_past_the_limit_is_named(tmp_path, section):
    program = copy_of("accounting", tmp_path)
    replace_section(program, section, b"", 2 * GIB)
    assert re.search(r"accounting.* larger than the limit of 512 MiB", warnings_about(program))


@pytest.mark.host
@pytest.mark.parametrize("excess", ["entries", "rows"])
def test_an_unwind_table_past_a_limit_is_named(tmp_path, excess):
    def entry(body):
        return struct.pack("I", len(body)) + body

    common = entry(b"\0\0\0\0\x01zR\0\x01\x78\x10\x01\x03\x0c\x07\x08\x90\x01")
    # Each byte of code gets a frame size other than the one before.
    rows = b"\x41\x0e\x10\x41\x0e\x08" * (9 * MIB)
    long_function = entry(struct.pack("III", len(common) + 4, 0x1000, GIB) + b"\0" + rows)
    content = common + (long_function if excess == "rows" else entry(b"\1\0\0\0") * (5 * MIB))
    program = copy_of("accounting", tmp_path)
    replace_section(program, b".eh_frame", content, len(content))
    assert re.search(rf"accounting.* more than the limit of \S+ {excess}", warnings_about(program))


def test_a_recording_past_the_limit_is_refused(tmp_path):
    recording = shutil.copy(ROOT / "tests/fixtures/version-1.db", tmp_path)
    os.truncate(recording, 9 * GIB)
    with Child([*CAPPED, "report", recording]) as report:
        assert report.finish() == 1
        assert "larger than the limit of 8.00 GiB" in report.stderr.text()


@pytest.mark.parametrize("flag", ["--config", "--suppress"])
def test_an_endless_typed_file_is_refused(flag):
    with Child([*CAPPED, "report", flag, "/dev/zero"]) as report:
        assert report.finish() == 2
        assert "larger than the limit of 1.00 MiB" in report.stderr.text()


def test_a_request_past_the_limit_is_refused_and_the_next_is_answered():
    with Target(workload("accounting", "large")) as target, serve("-p", target.pid) as server:
        assert get(f"{server.url}/metrics", token="x" * (33 << 10))[0] == 431
        assert get(f"{server.url}/metrics")[0] == 200


@pytest.mark.host
def test_a_fifo_in_place_of_a_debug_file_does_not_block(tmp_path):
    program, debug = copy_of("accounting", tmp_path), tmp_path / "accounting.debug"
    debug.touch()
    with Child(["objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program]) as objcopy:
        assert objcopy.finish() == 0
    debug.unlink()
    os.mkfifo(debug)
    with Target([program, "large"]) as target, attach(target) as tracer:
        target.run_to("done")
        report = tracer.stop()
    assert report.live("large") == (MIB, 1)
    assert "accounting.debug is not a regular file" in warnings(report.process)
