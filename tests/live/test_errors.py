"""What cannot work is refused with one message, before the command runs."""

import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from live.children import Child
from live.harness import LIVEBYTES, Tracer

COMMAND = ["--", "sh", "-c", "echo ran"]
# Above the kernel's highest possible pid.
NO_PID = str((1 << 22) + 1)


def refusal(command, status):
    with Child(command) as child:
        assert child.finish() == status, child.stderr.text()
        assert child.stdout.text() == ""
        lines = child.stderr.text().splitlines()
    assert len(lines) == 1, lines
    assert lines[0].startswith("livebytes: ")
    return lines[0]


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        (["-p", NO_PID], 1, NO_PID),
        (["--", "livebytes-no-such-command"], 1, "livebytes-no-such-command"),
        (["-o", "/no-such-folder/heap.json", *COMMAND], 1, "/no-such-folder/heap.json"),
        (["-o", "heap.xyz", *COMMAND], 2, "heap.xyz"),
        ([], 2, "-p"),
        ([NO_PID], 2, "a pid goes after -p"),
        (["-p", "many"], 2, "many"),
        (["-p", NO_PID, *COMMAND], 2, "-p"),
        (["--no-such-option", *COMMAND], 2, "--no-such-option"),
        (["--sample", "lots", *COMMAND], 2, "--sample"),
        (["--interval", "soon", *COMMAND], 2, "--interval"),
        (["--min-size", "10", "--max-size", "5", *COMMAND], 2, "--min-size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named(arguments, status, named):
    assert named in refusal([LIVEBYTES, "trace", *arguments], status)


def test_an_output_that_is_a_folder(tmp_path):
    (tmp_path / "heap.json").mkdir()
    assert "heap.json" in refusal([LIVEBYTES, "trace", "-o", tmp_path / "heap.json", *COMMAND], 1)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert address in refusal([LIVEBYTES, "trace", "--listen", address, *COMMAND], 1)


@pytest.mark.host
def test_no_privilege(tool):
    as_nobody = [tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    # The build folder may be closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        message = refusal([*as_nobody, shutil.copy(LIVEBYTES, folder), "trace", *COMMAND], 1)
    assert "root" in message or "sudo" in message


@pytest.mark.host
def test_no_btf(tool):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    without_btf = [tool("unshare"), "--mount", "--propagation", "private", "sh", "-c", hide, "sh"]
    assert "BTF" in refusal([*without_btf, LIVEBYTES, "trace", *COMMAND], 1)


def test_an_unknown_command_is_answered_with_the_known_ones():
    assert "begin with trace, inspect, serve" in refusal([LIVEBYTES, "tarce"], 2)


@pytest.mark.parametrize("limit", [16, 40])
def test_too_few_descriptors_are_named(limit):
    message = refusal(["prlimit", f"--nofile={limit}", LIVEBYTES, "trace", *COMMAND], 1)
    assert f"run out of file descriptors, so raise its limit of {limit} (ulimit -n" in message


def test_a_trace_that_runs_out_of_descriptors_says_so_and_is_still_written():
    with Tracer(
        "--", "sh", "-c", "for n in $(seq 60); do sleep 2 & done; wait", prefix=["prlimit", "--nofile=128"]
    ) as tracer:
        tracer.finish()
        assert tracer.report().json["processes"]
        assert "run out of file descriptors, so raise its limit of 128" in tracer.stderr.text()
