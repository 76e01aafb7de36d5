"""Go, the JVM and Node: their heaps, their frames, and what is said of their growth."""

import collections
import re
import subprocess

import pytest

from live import pprof
from live.census import inspect
from live.children import eventually
from live.harness import LIVEBYTES, MIB, Target, attach, launch
from live.managed import JAVA_FRAMES, JAVASCRIPT_FRAMES, NEW_GO, Service, build_go, java_service, node_service
from live.report import warnings
from live.serving import serve

pytestmark = pytest.mark.host

# Collections come often, and the compiler is soon done.
SMALL_JVM = ["-Xmx256m", "-Xmn8m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
STRIPPED = ["-ldflags=-s -w", "-buildmode=pie"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("managed")


@pytest.fixture(scope="module")
def unsampled_go(folder):
    return build_go(folder / "unsampled", "service.go")


def sums_by_site(profile):
    """Go's profiles leave out some of the runtime's frames, and name a generic function in several ways."""
    sums = collections.Counter()
    for functions, values in pprof.samples(profile):
        site = tuple(re.sub(r"\[.*\]", "", name) for name in functions if name.startswith("main."))
        sums.update({(site, name): value for name, value in values.items()})
    return sums


@pytest.mark.parametrize("release", ["oldest", "newest"])
def test_the_go_view_equals_the_programs_own_profile(release, tmp_path):
    if release == "newest" and not NEW_GO.exists():
        pytest.skip("scripts/install-deps test fetches it, if there is a micromamba")
    go, flags = (NEW_GO, ["-ldflags=-s -w"]) if release == "newest" else ("go", ["-buildmode=pie"])
    program = build_go(tmp_path / "profiled", *flags, "profiled.go", go=go, env={"CGO_ENABLED": "0"})
    with Target([program, tmp_path / "heap.pb.gz"]) as target:
        report = inspect("-p", target.pid).report
        with attach(target, "--view", "go", "-o", tmp_path / "seen.pb.gz") as tracer:
            tracer.stop()
    own = sums_by_site(tmp_path / "heap.pb.gz")
    assert sums_by_site(tmp_path / "seen.pb.gz") == own
    assert own[("main.generic", "main.fill", "main.main"), "inuse_space"] > 30 * MIB
    inlined = next(frame for frame in report.stacks("main.inlined", view="go")[0]["frames"] if frame["inlined"])
    assert (inlined["kind"], inlined["function"], inlined["line"]) == ("go", "main.inlined", 14)
    assert report.process["managed_heap"]["retained_bytes"] == pytest.approx(report.live(view="go")[0], rel=0.3)
    assert report.process["rss_account"]["managed_heap"] > 0.7 * report.process["rss_bytes"]
    assert not report.process["warnings"]


def test_a_go_release_that_is_not_known_is_refused(unsampled_go, tmp_path):
    program = tmp_path / "future"
    program.write_bytes(re.sub(rb"(?s)(Go buildinf:.{19}go1\.)\d\d", rb"\g<1>99", unsampled_go.read_bytes()))
    program.chmod(0o755)
    with Service([program]) as service:
        process = inspect("-p", service.pid).report.process
    assert process["managed_heap"] is None
    assert re.search(r"Go's heap cannot be read: it was built by go1\.99\S*, and only Go 1.19 to", warnings(process))


@pytest.mark.parametrize("flags", [[], STRIPPED], ids=["plain", "stripped"])
def test_stacks_cross_cgo(flags, tmp_path):
    report = launch([build_go(tmp_path / "strings", *flags, "strings.go")])
    assert report.live("main.sendName") == (100_100, 100)
    assert report.live("main.sendBody") == (300_100, 100)
    assert report.stack("main.sendBody")["complete"]


def growth_in(server, service):
    findings = server.snapshot()["findings"]
    return [finding for finding in findings if finding["pid"] == service.pid and finding["kind"] == "growth"]


def find_leak(command, path, expected):
    """The finding on a leaking service, which must not be made on its healthy twin."""

    def is_expected(finding):
        return re.search(expected, finding["message"])

    with Service(command, pause=0.004) as leaking, Service(command, pause=0.004) as healthy:
        eventually(lambda: min(leaking.requests, healthy.requests), lambda count: count > 400)
        leaking.path = path
        with serve("-p", f"{leaking.pid},{healthy.pid}", "--interval", "300ms", "--max-overhead", "100%") as server:
            found = eventually(lambda: growth_in(server, leaking), lambda findings: any(map(is_expected, findings)))
            assert not [finding for finding in growth_in(server, healthy) if finding["basis"] != "unattributed"]
            assert not re.search(r'site="[^"]*(?<!\+)0x', server.read("/metrics").decode())
    assert all(is_expected(finding) for finding in found if finding["stacks"])
    return next(filter(is_expected, found))


def test_a_go_leak_is_named_by_its_samples(folder):
    program = build_go(folder / "sampled", "service.go", "sampled.go")
    finding = find_leak([program], "heap", r"^main\.rememberSession \(service\.go:\d+\) keeps growing")
    assert (finding["part"], finding["view"]) == ("managed_heap", "go")


def test_without_samples_a_go_leak_has_no_line_and_says_how_to_get_one(unsampled_go):
    finding = find_leak([unsampled_go], "heap", r"^Go's heap keeps growing.*net/http/pprof")
    assert finding["basis"] == "unattributed"


def test_a_java_leak_is_in_the_managed_heap(folder):
    command = java_service(folder, *SMALL_JVM, "-XX:+PerfDisableSharedMem")
    assert find_leak(command, "heap", r"^the JVM's heap keeps growing.*jcmd \d+ GC")["part"] == "managed_heap"


def test_a_javascript_leak_is_in_the_managed_heap(folder):
    assert find_leak(node_service(folder), "closure", "^V8's heap keeps growing")["part"] == "managed_heap"


def test_buffers_with_no_perf_map_are_native_and_blame_no_function_of_v8(folder):
    finding = find_leak(node_service(folder), "buffer", "^its native memory.*ArrayBuffers.*--perf-basic-prof")
    assert (finding["basis"], finding["stacks"]) == ("unattributed", {})


def trace_requests(service):
    with attach(service, "--view", "heap") as tracer:
        enough = service.requests + 40
        eventually(lambda: service.requests, lambda count: count > enough)
        return tracer.stop()


def test_a_buffer_has_its_javascript_frames(folder):
    with Service(node_service(folder, *JAVASCRIPT_FRAMES), "buffer", 0.004) as service:
        report = trace_requests(service)
    frame = next(frame for frame in report.stacks("keepBuffer")[0]["frames"] if frame["function"] == "keepBuffer")
    assert (frame["kind"], frame["file"].rpartition("/")[2], frame["line"]) == ("javascript", "service.js", 11)
    assert report.live("keepBuffer")[0] >= 30 * 16384
    assert "perf map" not in warnings(report.process)


def test_direct_buffers_and_deflaters_have_their_java_frames_and_the_account_has_the_heap(folder):
    eager = ["-XX:CompileThresholdScaling=0.02", "-XX:-BackgroundCompilation", "-XX:-Inline"]
    with Service(java_service(folder, *SMALL_JVM, *JAVA_FRAMES, *eager), pause=0.004) as service:
        for service.path, function in (("direct", "Service.keepDirect"), ("deflater", "Service.keepDeflater")):
            compiled = service.requests + 200
            eventually(lambda: service.requests, compiled.__lt__)
            service.write_java_map()
            report = trace_requests(service)
            assert report.live(function)[0] >= 30 * 16384
    heap, account = report.process["managed_heap"], report.process["rss_account"]
    assert (heap["runtime"], heap["limit_bytes"]) == ("jvm", 256 * MIB)
    assert account["metaspace"] == heap["metaspace_bytes"] > 0
    assert MIB < heap["retained_bytes"] < account["managed_heap"] < 32 * MIB


def test_doctor_gives_the_flags_for_frames(folder):
    with Service(java_service(folder)) as java, Service(node_service(folder)) as node:
        text = subprocess.check_output([LIVEBYTES, "doctor", "-p", f"{java.pid},{node.pid}"], text=True)
    assert f"-XX:+PreserveFramePointer, and run jcmd {java.pid} Compiler.perfmap" in text
    assert "node --perf-basic-prof-only-functions --interpreted-frames-native-stack" in text
