"""serve takes new settings at SIGHUP, unless they are bad, and keeps its recordings across restarts."""

import os
import secrets
import signal

import pytest

from live.children import Child, eventually
from live.harness import LISTEN, LIVEBYTES, MIB, Target, report_of, workload
from live.report import Metrics
from live.serving import Server, get, make_certificate, serve

NOBODY = f"lb{secrets.token_hex(6)}"


def reload(server, expected):
    server.child.signal(signal.SIGHUP)
    return server.child.stderr.expect(expected)


def pids(server):
    return [process["pid"] for process in server.snapshot()["processes"]]


@pytest.mark.host
def test_a_new_token_certificate_and_address_leave_the_trace_running(tool, tmp_path):
    cert, key, token, config = (tmp_path / name for name in ("cert", "key", "token", "config"))
    old_tls = make_certificate(tool, cert, key)
    token.write_text("first")
    config.write_text(f"listen = :0\ninterval = 100ms\ntls-cert = {cert}\ntls-key = {key}\ntoken-file = {token}\n")
    with (
        Target(workload("resident", "plain", 32)) as target,
        Child(["nohup", LIVEBYTES, "serve", "-p", target.pid, "--config", config]) as child,
    ):
        server = Server(child)
        target.run_to("done")

        def statuses(tls):
            return [get(server.url + "/metrics", given, tls)[0] for given in ("first", "second")]

        # The token is good, but nothing is taken unless all is.
        token.write_text("second")
        make_certificate(tool, tmp_path / "other", key)
        reload(server, "not reloaded.*cannot serve TLS")
        assert statuses(old_tls) == [200, 401]

        new_tls = make_certificate(tool, cert, key)
        reload(server, "reloaded; the trace goes on")
        assert statuses(new_tls) == [401, 200]
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            statuses(old_tls)

        old_url = server.url
        guarded = config.read_text()
        config.write_text("listen = :0\n")
        reload(server, "not reloaded.*does not turn the token or TLS off")
        config.write_text(guarded.replace("listen = :0", "listen = 127.0.0.2:0"))
        server.url = reload(server, r"listening on (https://127.0.0.2\S+)/metrics")[1]
        with pytest.raises(OSError, match="refused"):
            get(old_url + "/healthz", tls=new_tls)
        # Pages that were touched before the reloads are still counted.
        new_tls.check_hostname = False
        eventually(
            lambda: Metrics(get(server.url + "/metrics", "second", new_tls)[1].decode()),
            lambda metrics: sum(metrics.values("livebytes_live_bytes", view="resident")) > 16 * MIB,
        )


def test_new_targets_take_a_new_trace_and_a_bad_config_takes_nothing(tmp_path):
    config, recording = tmp_path / "config", tmp_path / "run.db"
    with Target(workload("resident", "plain", 1)) as first, Target(workload("resident", "plain", 1)) as second:
        config.write_text(f"pid = {first.pid}\n")
        with serve("--config", config, "-o", recording, "--force") as server:
            for text, cause in [
                (f"pid = {second.pid}\nlisen = :0\n", "line 2"),
                ("pid = 4194303\n", "4194303"),
                (f"pid = {second.pid}\ndump-dir = {tmp_path}/none\n", "none"),
                ("", "nothing to trace"),
            ]:
                config.write_text(text)
                reload(server, f"not reloaded.*{cause}")
            config.unlink()
            reload(server, "not reloaded.*No such file")
            os.mkfifo(config)
            reload(server, "not reloaded.*regular file")
            config.unlink()
            assert pids(server) == [first.pid]

            config.write_bytes(b"\xef\xbb\xbfPID = %d\r\n" % second.pid)
            earlier = reload(server, r"kept the earlier recording as (\S+)")[1]
            eventually(lambda: pids(server), [second.pid].__eq__)
            server.child.signal(signal.SIGTERM)
            assert server.child.wait() == 0
    assert [report_of(path, tmp_path).process["pid"] for path in (earlier, recording)] == [first.pid, second.pid]


def test_serve_goes_on_if_the_new_trace_cannot_start_and_an_old_target_has_ended(tmp_path):
    config, taken = tmp_path / "config", tmp_path / "taken.db"
    with Target(workload("resident", "plain", 1)) as stays, Target(workload("resident", "plain", 1)) as ends:
        config.write_text(f"pid = {stays.pid},{ends.pid}\n")
        with serve("--config", config) as server, serve("--comm", NOBODY, "-o", taken):
            eventually(lambda: taken.exists() and taken.stat().st_size, bool)
            ends.finish()
            config.write_text(f"comm = {NOBODY}\noutput = {taken}\n")
            reload(server, "the old one's settings are back: another livebytes is writing")
            eventually(lambda: pids(server), [stays.pid].__eq__)


def test_a_restart_keeps_the_recording_of_a_serve_that_was_killed(tmp_path):
    recording = tmp_path / "run.db"
    with Target(workload("resident", "plain", 32)) as target:
        # On a slow machine the default budget takes so few samples of this burst that its estimate can be half off.
        with serve("-p", target.pid, "-o", recording, "--max-overhead", "100%") as server:
            target.run_to("done")
            eventually(lambda: recording.exists() and recording.stat().st_size, bool)
            with Child([LIVEBYTES, "serve", *LISTEN, "--comm", NOBODY, "-o", recording]) as second:
                assert second.wait() == 1 and "another livebytes is writing" in second.stderr.text()
            eventually(lambda: report_of(recording, tmp_path).live("plain", view="resident")[0] > 16 * MIB, bool)
            server.child.signal(signal.SIGKILL)
            server.child.wait()
        with serve("-p", target.pid, "-o", recording) as server:
            server.child.signal(signal.SIGTERM)
            assert server.child.wait() == 0
    (earlier,) = tmp_path.glob("run-*.db")
    assert report_of(earlier, tmp_path).live("plain", view="resident")[0] > 16 * MIB
    assert report_of(recording, tmp_path).live("plain", view="resident")[0] == 0
