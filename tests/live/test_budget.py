"""Under --max-overhead, heap probes stay on where they fit, and elsewhere come and go."""

import pytest

from live.children import eventually
from live.harness import Target, libc_is_patched, workload
from live.serving import bytes_at, serve


@pytest.mark.parametrize("command", ["trace", "serve"])
def test_a_quiet_process_keeps_its_probes_and_a_busy_one_gets_windows(command):
    with (
        Target(workload("resident", "drip", 4)) as quiet,
        Target(workload("resident", "churn")) as busy,
        serve("-p", f"{quiet.pid},{busy.pid}", "--max-overhead", "2%", command=[command]) as server,
    ):
        quiet.send()
        busy.send()
        server.wait_for("livebytes_live_bytes", 4096, view="heap", pid=quiet.pid)
        snapshot = eventually(server.snapshot, lambda snapshot: snapshot["windows"])
        eventually(lambda: libc_is_patched(busy.pid), lambda patched: not patched)
        assert libc_is_patched(quiet.pid)
    modes = {process["pid"]: process["mode"] for process in snapshot["processes"]}
    assert modes == {quiet.pid: "continuous", busy.pid: "windows"}
    (window,) = snapshot["windows"]
    assert window["pid"] == busy.pid
    assert 0 <= window["start_seconds"] < window["end_seconds"] <= snapshot["elapsed_seconds"]
    assert bytes_at(window["stacks"], "leak_block", "heap") > 0
    assert bytes_at(snapshot["stacks"], "churn", "heap") == 0
    assert bytes_at(snapshot["stacks"], "drip", "heap") >= 4096
