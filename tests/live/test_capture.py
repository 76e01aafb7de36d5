"""A client with the token has serve trace or inspect one of its targets, and gets the recording."""

import signal
import socket
from pathlib import Path

import pytest

from live.children import Child, eventually
from live.harness import LIVEBYTES, Target, libc_is_patched, report_of, workload
from live.serving import get, serve

TOKEN = "sesame"


@pytest.fixture
def flags(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "captures").mkdir()
    return ("--token-file", tmp_path / "token", "--capture-dir", tmp_path / "captures")


def post(server, path, token=TOKEN):
    return get(server.url + path, token, method="POST")


def begin(server, path):
    """Returns the connection once the capture runs."""
    client = socket.create_connection(server.address.split(":"))
    client.sendall(f"POST {path} HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
    server.child.stderr.expect("capture: running")
    return client


def helpers(server):
    tasks = Path(f"/proc/{server.child.pid}/task")
    return [pid for children in tasks.glob("*/children") for pid in children.read_text().split()]


@pytest.mark.host
def test_a_trace_is_exact_and_an_inspection_has_what_came_before(flags, tmp_path):
    def report(body):
        (tmp_path / "got.db").write_bytes(body)
        return report_of(tmp_path / "got.db", tmp_path)

    with (
        Target(workload("resident", "untouched", 64)) as target,
        serve("-p", target.pid, "--view", "resident", *flags) as server,
    ):
        with begin(server, f"/capture/trace?pid={target.pid}&duration=3s&view=heap") as client:
            assert post(server, f"/capture/inspect?pid={target.pid}")[0] == 409
            eventually(lambda: libc_is_patched(target.pid), bool)
            # A reload does not cut it off.
            server.child.signal(signal.SIGHUP)
            server.child.stderr.expect("reloaded")
            target.run_to("done")
            head, _, body = client.makefile("rb").read().partition(b"\r\n\r\n")
        assert b" 200 " in head and f"livebytes-trace-{target.pid}.db".encode() in head
        row = report(body).stack("untouched", view="heap")
        assert (row["live_bytes"], row["estimated"]) == (64 << 20, False)

        status, body = post(server, f"/capture/inspect?pid={target.pid}")
        assert status == 200 and report(body).live(view="objects")[0] >= 64 << 20
    assert not list((tmp_path / "captures").iterdir())


@pytest.mark.host
def test_only_serves_own_targets_are_captured_and_only_within_bounds(flags):
    with (
        Target(workload("resident", "plain", 1)) as target,
        Target(workload("resident", "plain", 1)) as stranger,
        serve("-p", target.pid, "--view", "resident", "--max-capture", "20s", *flags) as server,
    ):
        trace = f"/capture/trace?pid={target.pid}"
        assert [post(server, trace, token)[0] for token in (None, "sesam")] == [401, 401]
        assert get(server.url + trace, TOKEN)[0] == 405
        for path, status, cause in [
            (f"/capture/trace?pid={stranger.pid}", 404, "not traced"),
            (f"/capture/trace?pid={target.pid},{stranger.pid}", 400, "not a pid"),
            ("/capture/inspect", 400, "?pid="),
            (f"{trace}&duration=21s", 400, "--max-capture"),
            (f"{trace}&duration=soon", 400, "soon"),
            (f"{trace}&view=--all", 400, "--all"),
            (f"{trace}&view=heap,Kernel", 400, "every process"),
            (f"{trace}&output=x.json", 400, "not an argument"),
            (f"/capture/inspect?pid={target.pid}&pause", 400, "not an argument"),
        ]:
            answer = post(server, path)
            assert answer[0] == status and cause in answer[1].decode(), (path, answer)
        assert not libc_is_patched(stranger.pid)


@pytest.mark.host
def test_a_capture_ends_with_its_client_and_with_serve(flags, tmp_path):
    with (
        Target(workload("resident", "plain", 1)) as target,
        serve("-p", target.pid, "--view", "resident", *flags) as server,
    ):
        trace = f"/capture/trace?pid={target.pid}&duration=1m"
        with begin(server, trace):
            eventually(lambda: libc_is_patched(target.pid), bool)
        server.child.stderr.expect("capture: It was stopped")
        assert not helpers(server) and not libc_is_patched(target.pid)
        with begin(server, trace):
            eventually(lambda: libc_is_patched(target.pid), bool)
            server.child.signal(signal.SIGTERM)
            assert server.child.wait() == 0
        assert not libc_is_patched(target.pid)
    assert not list((tmp_path / "captures").iterdir())


def test_captures_are_off_unless_asked_for_with_a_token(tmp_path):
    with Target(workload("resident", "plain", 1)) as target:
        with Child([LIVEBYTES, "serve", "-p", target.pid, "--capture-dir", tmp_path]) as refused:
            assert refused.wait() == 2 and "needs --token-file" in refused.stderr.text()
        with serve("-p", target.pid, "--view", "resident") as server:
            assert post(server, f"/capture/inspect?pid={target.pid}")[0] == 403
