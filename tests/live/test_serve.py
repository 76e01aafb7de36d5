"""serve follows processes as they come and go, answers over HTTP, and refuses bad settings at its start."""

import contextlib
import secrets
import signal
import socket

import pytest

from live import pprof
from live.children import Child, eventually
from live.harness import LIVEBYTES, MIB, Target, libc_is_patched, workload
from live.serving import get, make_certificate, serve

NOBODY = ("--comm", f"lb{secrets.token_hex(6)}")


def refusal(*flags):
    with Child([LIVEBYTES, "serve", *NOBODY, *flags]) as child:
        assert child.wait() in (1, 2)
        return child.stderr.text()


def test_processes_are_found_as_they_start_and_forgotten_after_they_end(tmp_path):
    program = tmp_path / f"lb{secrets.token_hex(6)}"
    program.symlink_to(workload("resident")[0])
    with serve("--comm", program.name, "--keep-ended", "2s") as server:
        with Target([program, "drip", 256], {"RANK": "3"}) as target:
            target.send()
            server.wait_for("livebytes_live_bytes", MIB, view="resident", pid=target.pid, rank=3)
            assert not server.metrics().values("livebytes_live_bytes", view="device")
            assert server.read("/").lower().startswith(b"<!doctype html>")
        eventually(server.metrics, lambda metrics: metrics.values("livebytes_running", pid=target.pid) == [0])
        snapshot = eventually(server.snapshot, lambda snapshot: not snapshot["processes"])
    assert snapshot["stacks"] == []


def test_profiles_are_served_beside_stalled_clients_and_sigterm_ends_it_cleanly(tmp_path):
    def profile(path, function):
        (tmp_path / "profile").write_bytes(server.read(path))
        samples = pprof.samples(tmp_path / "profile")
        return sum(values["inuse_space"] for stack, values in samples if function in stack)

    with (
        Target(workload("resident", "untouched", 64)) as idle,
        Target(workload("resident", "plain", 32)) as busy,
        serve("-p", f"{idle.pid},{busy.pid}") as server,
        contextlib.ExitStack() as clients,
    ):
        for _ in range(50):
            clients.enter_context(socket.create_connection(server.address.split(":"))).send(b"GET /metr")
        idle.run_to("done")
        busy.run_to("done")
        server.wait_for("livebytes_live_bytes", 16 * MIB, view="resident", pid=busy.pid)
        assert profile("/debug/pprof/allocs", "plain") >= 16 * MIB
        assert profile(f"/debug/pprof/heap?pid={idle.pid}", "plain") == 0
        assert profile("/debug/pprof/heap?view=heap", "untouched") == 64 * MIB
        server.child.signal(signal.SIGTERM)
        assert server.child.wait() == 0
        assert not libc_is_patched(idle.pid)


def test_a_bad_setting_is_refused_by_file_and_line(tmp_path):
    config = tmp_path / "serve.conf"
    for line, problem in [("max-overhead = 2", "percentage"), ("lisen = :0", "lisen"), ("listen = here", "port")]:
        config.write_text(f"# A comment.\ninterval = 1s\n{line}\n")
        message = refusal("--config", config)
        assert f"{config}: line 3" in message and problem in message


def test_a_port_in_use_is_refused_by_name():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot listen on {address}: Address already in use" in refusal("--listen", address)


@pytest.mark.host
def test_tls_and_a_token_guard_all_but_the_health_routes(tool, tmp_path):
    cert, key, token = (tmp_path / name for name in ("cert", "key", "token"))
    tls = make_certificate(tool, cert, key)
    token.write_text("\n")
    assert "does not hold one token" in refusal("--listen", ":0", "--token-file", token)
    assert "go together" in refusal("--listen", ":0", "--tls-cert", cert)
    assert "cannot serve TLS" in refusal("--listen", ":0", "--tls-cert", cert, "--tls-key", cert)

    token.write_bytes(b"\xef\xbb\xbfsesame\r\n")
    with serve(*NOBODY, "--tls-cert", cert, "--tls-key", key, "--token-file", token) as server:
        assert server.url.startswith("https://")
        for path in ("/metrics", "/snapshot.json", "/debug/pprof/heap", "/debug/pprof/allocs"):
            tokens = (None, "sesam", "sesamE", "sesamesesame", "sesame")
            assert [get(server.url + path, given, tls)[0] for given in tokens] == [401, 401, 401, 401, 200]
        assert [get(server.url + path, None, tls)[0] for path in ("/healthz", "/readyz")] == [200, 200]
