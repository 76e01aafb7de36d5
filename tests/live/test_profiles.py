"""Profiles that are scraped or pushed, against stand-ins with the stores' rules."""

import signal
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest

from live.children import Child, eventually
from live.harness import LIVEBYTES, MIB, ROOT, Target, workload
from live.pprof import Profile
from live.serving import serve
from live.stores import Parca, Pyroscope, basic, check_for_alloy, check_for_parca, check_for_pyroscope

pytestmark = pytest.mark.host

EACH_SNAPSHOT = ("--push-interval", "0")
# Each line of input makes two stacks that differ only in a Python frame.
TWO_LINES = """
import sys
kept = []
def first(): kept.append(bytearray(3 << 20))
def second(): kept.append(bytearray(5 << 20))
print("ready", flush=True)
for _ in sys.stdin:
    first(), second()
    print("done", flush=True)
"""
# Thousands of stacks with long names, which are more than Pyroscope takes at once.
LONG_NAMES = """
import sys
kept = []
print("ready", flush=True)
input()
for number in range(1000):
    name = f"f{number}_" + "x" * 2000
    exec(f"def {name}(): kept.append(bytearray(1 << 16))\\n{name}()")
print("done", flush=True)
input()
"""


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def idle():
    with Target([sys.executable, "-c", TWO_LINES]) as target:
        yield target


def inspect(target, *flags, program=(LIVEBYTES,)):
    """It pushes once, and needs no probes. Returns its status and its log."""
    with Child([*program, "inspect", "-p", target.pid, *flags]) as child:
        return child.wait(), child.stderr.text()


def has_libcurl(server):
    return "libcurl" in Path(f"/proc/{server.child.pid}/maps").read_text()


def latest(store, pid, function):
    return sum(push.profile.total("inuse_space", function) for push in store.of(pid)[-1:])


def test_scrapes_of_two_processes_keep_every_stores_rules():
    def scrape_with(megabytes):
        return eventually(
            lambda: Profile(server.read("/debug/pprof/heap?view=heap")),
            lambda profile: profile.total("inuse_space", "second") // MIB == megabytes,
        )

    with (
        Target([sys.executable, "-c", TWO_LINES]) as python,
        Target(workload("resident", "plain", 8)) as native,
        serve("-p", f"{python.pid},{native.pid}") as server,
    ):
        native.run_to("done")
        python.run_to("done")
        before = scrape_with(5)
        python.run_to("done")
        after = scrape_with(10)
        paths = ("allocs", "inferred", "heap?view=objects")
        others = [Profile(server.read(f"/debug/pprof/{path}")) for path in paths]
        assert not has_libcurl(server)
    assert after.fields[9] > before.fields[9]
    check_for_alloy(before, after)
    for profile in (before, after, *others):
        assert profile.samples
        check_for_parca(profile)
        check_for_pyroscope(profile, {"__name__": "memory", "service_name": "scraped"})
        check_for_alloy(profile)


def test_serve_pushes_the_whole_heap_of_each_process_to_both_stores(idle):
    with Pyroscope(prefix="/behind/proxy") as pyroscope, Parca() as parca, Target(workload("busy", "plain", 1)) as busy:
        busy.run_to("second 1")
        flags = ("--push-pyroscope", pyroscope.url + "/", "--push-parca", parca.url, "--push-label", "zone=a b")
        flags += (*EACH_SNAPSHOT, "--max-cpu", "100%")
        with serve("-p", f"{idle.pid},{busy.pid}", *flags) as server:
            assert has_libcurl(server)
            for store in (pyroscope, parca):
                eventually(lambda store=store: store.of(idle.pid) and store.of(busy.pid), bool)
            server.child.signal(signal.SIGTERM)
            assert server.child.wait() == 0
            assert "push" not in server.child.stderr.text()
    labels = {"__name__": "memory", "service_name": "busy", "view": "inferred", "zone": "a b"}
    for store in (pyroscope, parca):
        push = store.of(busy.pid)[-1]
        assert push.labels.items() >= {**labels, "host": socket.gethostname()}.items()
        # All of it was there before the attach.
        assert sum(sample.values["inuse_objects"] for sample in push.profile.samples) >= 100_000
        assert store.of(idle.pid)[-1].labels["service_name"] == "python3"


def test_an_outage_is_told_once_and_loses_no_allocations(tmp_path):
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbfold-secret\r\n")
    with Pyroscope(authorization="Bearer old-secret") as store, Target([sys.executable, "-c", TWO_LINES]) as target:
        flags = ("--push-pyroscope", store.url, "--push-token-file", token, "--push-view", "heap", *EACH_SNAPSHOT)
        with serve("-p", target.pid, *flags) as server:
            target.run_to("done")
            eventually(lambda: latest(store, target.pid, "first") // MIB, (3).__eq__)
            store.authorization = "Bearer new-secret"
            server.child.stderr.expect(r"cannot push to Pyroscope .*\(HTTP 401\); check --push-token-file")
            target.run_to("done")
            asked = len(store.requests)
            eventually(lambda: len(store.requests), lambda count: count >= asked + 3)
            (tmp_path / "next").write_text("new-secret")
            (tmp_path / "next").replace(token)
            server.child.stderr.expect(r"pushing to Pyroscope at \S+ works again, after \d+ failures")
            eventually(lambda: latest(store, target.pid, "first") // MIB, (6).__eq__)

            # A store that never answers holds up neither snapshots nor the exit.
            store.trouble = lambda: None
            target.run_to("done")
            server.wait_for("livebytes_live_bytes", 24 * MIB, view="heap")
            start = time.monotonic()
            server.child.signal(signal.SIGTERM)
            server.child.stderr.expect("it had not taken the last profiles when livebytes ended")
            assert time.monotonic() - start < 7
            assert server.child.wait() == 0
            log = server.child.stderr.text()
    assert log.count("HTTP 401") == log.count("works again") == 1 and "secret" not in log
    assert {push.labels["__delta__"] for push in store.pushes} == {"false"}
    assert sum(push.profile.total("alloc_space", "first") for push in store.pushes) // MIB == 6


def test_a_trace_that_is_too_large_for_one_request_arrives_whole():
    with (
        Pyroscope() as store,
        Target([sys.executable, "-c", LONG_NAMES]) as one,
        Target([sys.executable, "-c", LONG_NAMES]) as other,
        serve("-p", f"{one.pid},{other.pid}", "--view", "heap", "--min-size", "64k", "--push-pyroscope", store.url,
              "--push-interval", "1h", command=["trace"]) as server,
    ):  # fmt: skip
        one.run_to("done")
        other.run_to("done")
        server.child.signal(signal.SIGTERM)
        assert server.child.wait() == 0
    for target in (one, other):
        profile = store.of(target.pid)[-1].profile
        assert profile.size > MIB and profile.total("inuse_space", "[other stacks]") > 0
        assert 1000 << 16 <= sum(sample.values["inuse_space"] for sample in profile.samples) < 1010 << 16


def test_a_busy_store_is_tried_three_times_and_a_refusal_once(idle):
    with Pyroscope() as pyroscope, Parca() as parca:
        pyroscope.trouble = lambda: Pyroscope.refusal("push rate limit exceeded", 429, "resource_exhausted")
        parca.trouble = lambda: Parca.refusal("invalid profile: 100%\x1b[2J")
        status, log = inspect(idle, "--push-pyroscope", pyroscope.url, "--push-parca", parca.url)
    assert (status, len(pyroscope.requests), len(parca.requests)) == (1, 3, 1)
    assert f"cannot push to Pyroscope at {pyroscope.url}: push rate limit exceeded (HTTP 429)\n" in log
    assert f"cannot push to Parca at {parca.url}: invalid profile: 100%\\x1b[2J (gRPC status 3)\n" in log


def test_an_empty_heap_is_not_pushed_in_silence():
    with Parca() as parca, Target(workload("resident", "untouched", 1)) as no_heap_yet:
        status, log = inspect(no_heap_yet, "--push-parca", parca.url)
    assert (status, parca.requests) == (0, []) and "nothing was pushed" in log


def test_a_wrong_address_is_named(idle):
    with Parca() as parca, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        status, log = inspect(idle, "--push-parca", parca.url + "/api", "--push-pyroscope", nowhere)
    assert status == 1 and "the answer is not Parca's; check that the URL" in log
    assert f"cannot push to Pyroscope at {nowhere}: Failed to connect" in log


def test_the_images_files_push_over_tls_with_a_password_and_a_tenant(idle, tool, tmp_path):
    root = tmp_path / "root"
    subprocess.run([ROOT / "scripts/image-root", LIVEBYTES, root], check=True)
    assert "BEGIN CERTIFICATE" in (root / "etc/ssl/certs/ca-certificates.crt").read_text()
    (root / "proc").mkdir()
    in_image = ("unshare", "--mount", f"--root={root}", "--mount-proc", "/usr/bin/livebytes")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    files = ("-out", root / "ca", "-keyout", tmp_path / "key")
    subprocess.run([tool("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(root / "ca", tmp_path / "key")
    (root / "token").write_text("sesame\n")
    (root / "tenant").write_text("team-a\r\n", encoding="utf-16")
    with Pyroscope(tls, basic("4242", "sesame")) as store:
        flags = ("--push-pyroscope", store.url, "--push-token-file", "/token", "--push-tenant-file", "/tenant")
        status, log = inspect(idle, *flags, program=in_image)
        assert status == 1 and "--push-ca-file" in log and not store.requests
        flags += ("--push-ca-file", "/ca")
        status, log = inspect(idle, *flags, "--push-user", "other", program=in_image)
        assert status == 1 and "HTTP 401" in log and basic("other", "sesame")[6:] not in log
        status, log = inspect(idle, *flags, "--push-user", "4242", program=in_image)
        assert status == 0, log
        assert store.requests[-1]["X-Scope-OrgID"] == "team-a"
        assert [push.labels["view"] for push in store.of(idle.pid)] == ["objects"]

        next(root.rglob("libcurl.so.4")).unlink()
        assert "pushing needs libcurl" in inspect(idle, *flags, program=in_image)[1]


def test_mistaken_flags_are_refused_before_anything_is_sent(idle, tmp_path):
    two_words = tmp_path / "token"
    two_words.write_text("Bearer secret\n")
    with Parca() as store:
        parca = ("--push-parca", store.url)
        for flags, cause in [
            (("--push-parca", store.url.replace("//", "//me:secret@")), "may have no user, password"),
            (("--push-parca", store.url.removeprefix("http://")), "must be http:// or https://"),
            (("--push-parca", store.url + "x"), "its host or port is not valid"),
            (("--push-label", "a=b"), "need --push-pyroscope or --push-parca"),
            ((*parca, "--push-label", "a-b=c"), "'a-b' is not a label's name"),
            ((*parca, "--push-label", "__name__=c"), "cannot be set"),
            ((*parca, "--push-label", "service_name="), "cannot be taken away"),
            ((*parca, *(f"--push-label=a{number}=b" for number in range(13))), "only 12 labels"),
            ((*parca, "--push-user", "me"), "needs --push-token-file"),
            ((*parca, "--push-token-file", two_words), "does not hold one token"),
            ((*parca, "--push-token-file", two_words, "--push-pyroscope", store.url), "only one store"),
            ((*parca, "--push-ca-file", two_words), "needs a URL that starts with https://"),
            (("--push-parca", store.url.replace("http", "https"), "--push-ca-file", two_words), "not a PEM file"),
            ((*parca, "--push-view", "tensor"), "the tensor view is not traced"),
        ]:
            status, log = inspect(idle, *flags)
            assert status in (1, 2) and cause in log and "secret" not in log
        assert not store.requests
