"""Names from split DWARF, the vDSO, copied code, debuginfod, and debug files that turn up after a recording."""

import contextlib
import json
import platform
import re
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path, PurePath

import pytest

from live.census import crash, dumping, gcore, inspect
from live.children import TIMEOUT, Child, eventually
from live.harness import BUILD, LISTEN, LIVEBYTES, Target, attach, launch, source_line, workload
from live.marks import with_core
from live.report import Report, names, warnings

FORMS = BUILD / "tests/workloads/forms"
PLACES = [
    ("store::Shelf<char>::grow", "shelf.h", source_line("debug_forms/shelf.h", "grow")),
    ("store::Shelf<char>::fill", "shelf.h", source_line("debug_forms/shelf.h", "fill")),
    ("store::(anonymous namespace)::stock_letters", "stock.cpp", source_line("debug_forms/stock.cpp", "stock_letters")),
]


def kept_stack(report):
    (stack,) = [stack for stack in report.stacks() if stack["live_bytes"] == 4321]
    return stack


def first_places(report):
    frames = kept_stack(report)["frames"][:3]
    return [(frame["function"], frame["file"] and PurePath(frame["file"]).name, frame["line"]) for frame in frames]


def read_back(command, folder, *arguments):
    """The JSON and the screen of `report` or `diff`."""
    with Child([LIVEBYTES, command, *arguments, "-o", folder / "read.json"]) as reader:
        assert reader.finish() == 0, reader.stderr.text()
        return Report(folder / "read.json"), reader.stdout.text()


@pytest.mark.host
def test_split_dwarf_is_found_after_the_program_has_ended():
    report = launch([FORMS / "gcc5-dwo/shelves"], "--view", "heap")
    assert (first_places(report), warnings(report.process)) == (PLACES, "")


@pytest.mark.host
def test_a_missing_package_is_reported_and_serves_the_recording_later(tmp_path):
    program, recording = shutil.copy(FORMS / "clang5-dwp/shelves", tmp_path), tmp_path / "run.db"
    report = launch([program], "--view", "heap", "-o", recording)
    assert first_places(report)[0] == (PLACES[2][0], None, None)
    assert re.fullmatch(
        f"frames in {program} may lack names or lines: .*dwo.* at {program}.dwp", warnings(report.process)
    )
    package = FORMS / "clang5-dwp/shelves.dwp"
    assert first_places(read_back("report", tmp_path, recording, "--debug-path", package)[0]) == PLACES
    shutil.copy(package, tmp_path)
    assert first_places(read_back("report", tmp_path, recording)[0]) == PLACES


@pytest.mark.host
def test_a_target_that_empties_its_large_debug_file_does_not_end_the_trace(tmp_path):
    program, debug = tmp_path / "shelves", Path(shutil.copy(FORMS / "debug/shelves", tmp_path / "shelves.debug"))
    subprocess.run(["objcopy", f"--add-gnu-debuglink={debug}", FORMS / "stripped/shelves", program], check=True)
    with debug.open("r+") as file:
        file.truncate(64 << 20)
    with Target([program]) as target, attach(target, *LISTEN, "--view", "heap") as tracer:
        target.run_to("done")
        tracer.metrics_showing("livebytes_live_bytes", 4321, view="heap")
        debug.write_bytes(b"")
        target.send("\n1000")
        tracer.metrics_showing("livebytes_live_bytes", 12321, view="heap")
        report = tracer.stop()
    assert first_places(report) == PLACES
    assert "a file was rewritten while it was in use" in warnings(report.process)


@pytest.mark.parametrize("memory", with_core(["anonymous", "memfd", "one_page"], "anonymous"))
def test_code_that_was_copied_before_the_attach_is_named_and_walked(memory):
    with Target(workload("copied_code", memory)) as target, attach(target, "--view", "heap") as tracer:
        target.run_to("done")
        report = tracer.stop()
    stack = kept_stack(report)
    own = [frame["function"] for frame in stack["frames"] if frame["module"] == "copied_code"]
    assert (own, stack["complete"], warnings(report.process)) == (["leak_in_copy", "main", "_start"], True, "")
    assert stack["frames"][0]["line"] == source_line("copied_code.c", "leak_in_copy")


def test_an_allocator_in_copied_code_is_reported():
    with Target(workload("copied_code_static", "anonymous")) as target, attach(target, "--view", "heap") as tracer:
        target.run_to("done")
        report = tracer.stop()
    assert "as the process runs a copy of that code, in which probes cannot fire" in warnings(report.process)


@pytest.mark.host
def test_a_process_with_copied_code_and_its_core_have_their_globals_and_stacks(tmp_path):
    with Target(workload("copied_code", "anonymous")) as target:
        target.run_to("done")
        live, dumped = inspect("-p", target.pid), inspect("--core", gcore(target, tmp_path))
    assert live.total(holder="kept_in_copy")[1] == dumped.total(holder="kept_in_copy")[1] == 1
    assert dumped.report.stack("main", view="threads")["complete"]


@pytest.mark.core
def test_a_stack_is_walked_through_the_vdso():
    report = launch(workload("in_vdso", "stamp_pages", 2048), "--view", "resident")
    stack = max(report.stacks(view="resident"), key=lambda stack: stack["live_bytes"])
    assert stack["frames"][0]["module"] == "[vdso]"
    # That of arm64 has no unwind information.
    if platform.machine() == "x86_64":
        callers = [name for name in names(stack) if name in ("stamp_pages", "main")]
        assert (callers, stack["complete"]) == (["stamp_pages", "main"], True)


@pytest.mark.host
def test_a_crash_in_the_vdso_has_the_frames_that_gdb_shows(tool, tmp_path):
    command = workload("in_vdso", "stamp_nowhere", 8)
    with Target([*dumping(tmp_path), *command]) as target:
        target.send()
        target.wait()
        core = crash(target, tmp_path)
    gdb = [tool("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "bt", command[0], core]
    shown = subprocess.run(gdb, capture_output=True, text=True, check=True).stdout
    by_gdb = dict(re.findall(r"^#(\d+) +(?:0x\w+ in )?(\S+)", shown, re.MULTILINE))
    stack = inspect("--core", core).report.stack("main", view="threads")
    found = names(stack)[: len(by_gdb)]
    assert stack["frames"][0]["module"] == "[vdso]"
    # The two choose differently among aliases.
    assert [(name or "??").rsplit("_", 1)[-1] for name in found] == [
        name.rsplit("_", 1)[-1] for name in by_gdb.values()
    ]


class SlowServer:
    """Answers as a debuginfod server that has one file, once it is let."""

    def __init__(self, file):
        self.requests = []
        self.may_answer = threading.Event()
        self._file = file
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._answer, args=self._socket.accept()[:1], daemon=True).start()

    def _answer(self, connection):
        with connection, contextlib.suppress(OSError):
            path = connection.recv(4096).split()[1].decode()
            self.requests.append(path)
            body = self._file.read_bytes()
            if bytes.fromhex(path.split("/")[2]) not in body:
                return connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            self.may_answer.wait(TIMEOUT)
            return connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def close(self):
        self.may_answer.set()
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


@pytest.fixture
def server(tool, tmp_path, monkeypatch):
    tool("debuginfod-find")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with contextlib.closing(SlowServer(FORMS / "debug/shelves")) as started:
        monkeypatch.setenv("DEBUGINFOD_URLS", started.url)
        yield started


@pytest.mark.host
def test_names_from_a_slow_server_appear_in_later_snapshots(server):
    flags = (*LISTEN, "--view", "heap", "--debuginfod", server.url)
    with Target([FORMS / "stripped/shelves"]) as target, attach(target, *flags) as tracer:
        target.run_to("done")
        assert "stock" not in tracer.metrics_showing("livebytes_live_bytes", 4321, view="heap").text
        server.may_answer.set()
        eventually(tracer.metrics, lambda metrics: "Shelf" in metrics.text)
        report = tracer.stop()
    assert first_places(report) == PLACES
    assert "shelves" not in warnings(report.process)


@pytest.mark.host
def test_a_server_that_hangs_does_not_delay_the_exit_and_its_client_ends(server):
    with Target([FORMS / "stripped/shelves"]) as target, attach(target, "--debuginfod", server.url) as tracer:
        target.run_to("done")
        tasks = Path(f"/proc/{tracer.pid}/task")
        clients = eventually(lambda: " ".join(path.read_text() for path in tasks.glob("*/children")).split(), bool)
        began = time.monotonic()
        report = tracer.stop()
        assert time.monotonic() - began < 10  # the client would wait for 90 s
    assert "debuginfod has not yet answered" in warnings(report.process)
    assert not any(Path(f"/proc/{client}").exists() for client in clients)


@pytest.mark.host
def test_a_recording_is_named_later_and_no_server_is_asked_unless_it_is_given(server, tmp_path):
    recording = tmp_path / "run.db"
    assert first_places(launch([FORMS / "stripped/shelves"], "--view", "heap", "-o", recording))[0] == (None,) * 3
    assert first_places(read_back("report", tmp_path, recording)[0])[0] == (None,) * 3
    assert server.requests == []

    other, screen = read_back("report", tmp_path, recording, "--debug-path", FORMS / "clang5/shelves")
    assert first_places(other)[0] == (None,) * 3
    assert "no names were found for some frames in shelves (build id" in screen
    named, screen = read_back(
        "report", tmp_path, recording, "--debug-path", FORMS / "debug", "--match", "stock_letters"
    )
    assert first_places(named) == PLACES and "shelf.h" in screen
    change, _ = read_back("diff", tmp_path, f"{recording}@0s", recording, "--debug-path", FORMS / "debug")
    assert "stock_letters" in json.dumps(change.json)

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        assert "debuginfod-find failed" in read_back("report", tmp_path, recording, "--debuginfod", url)[1]
    server.may_answer.set()
    assert first_places(read_back("report", tmp_path, recording, "--debuginfod", server.url)[0]) == PLACES
