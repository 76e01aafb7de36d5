"""Every allocator gives the same exact table, and the `mapped` view follows ranges."""

import mmap
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from live.children import Child
from live.harness import MIB, PLUGIN, SOURCES, Target, attach, launch, run, workload
from live.marks import with_core
from live.pythons import TOOLS
from live.report import names, warnings

LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
PRELOADS = {
    "glibc": "",
    "jemalloc": LIBRARIES / "libjemalloc.so.2",
    "tcmalloc": LIBRARIES / "libtcmalloc_minimal.so.4",
    "mimalloc": LIBRARIES / "libmimalloc.so.2",
}
LEAK = (5 * MIB + 3000, 4)


def from_conda(path):
    if not (TOOLS / "allocators" / path).exists():
        pytest.skip("scripts/install-deps test fetches it, if there is a micromamba")
    return TOOLS / "allocators" / path


def under(allocator, command):
    assert not PRELOADS[allocator] or PRELOADS[allocator].exists(), "run scripts/install-deps test"
    return ["env", f"LD_PRELOAD={PRELOADS[allocator]}", *command]


def untraced(command):
    with Child(command) as child:
        return child.finish(), child.stdout.text()


@pytest.mark.parametrize("allocator", PRELOADS)
def test_arrays_are_counted_at_their_caller(allocator):
    report = launch(under(allocator, workload("allocators", "arrays")))
    assert report.live("arrays") == (20 * MIB, 20)
    assert report.live("arrays", view="mapped") == (0, 0)
    assert report.process["seen_from_start"] and not report.process["warnings"]
    assert report.lost() == {}


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_the_malloc_family_is_exact_behind_a_shell(allocator):
    script = f'LD_PRELOAD={PRELOADS[allocator]} "$@"; true'
    report = launch(["sh", "-c", script, "sh", *workload("processes", "leak", 5)])
    assert report.live("leak") == LEAK
    assert names(report.stack("keep_mib"))[0] == "keep_mib"


@pytest.mark.parametrize("allocator", with_core(["jemalloc", "tcmalloc", "mimalloc"], "tcmalloc"))
def test_bad_alloc_does_what_it_does_untraced(allocator):
    command = under(allocator, workload("allocators", "throws"))
    status, output = untraced(command)
    traced = run(command, status=status if status >= 0 else 128 - status)
    assert traced.stdout == output
    # Built as C, mimalloc aborts where the others throw.
    assert "caught" in output or allocator == "mimalloc"
    assert traced.report.live("arrays") == ((20 * MIB, 20) if "caught" in output else (0, 0))


def test_jemallocs_own_calls_are_exact():
    assert launch(under("jemalloc", workload("allocators", "extensions"))).live("extensions") == (24_301, 4)


@pytest.mark.host
def test_the_functions_of_mimalloc_3_are_exact():
    command = ["env", f"LD_PRELOAD={from_conda('lib/libmimalloc.so.3')}", *workload("allocators", "version_3")]
    report = launch(command)
    assert report.live("version_3") == (4321, 4)
    assert not report.process["warnings"]


@pytest.mark.host
@pytest.mark.parametrize("version", [2, 3])
def test_the_strings_that_mimalloc_copies_are_exact(version):
    library = PRELOADS["mimalloc"] if version == 2 else from_conda("lib/libmimalloc.so.3")
    report = launch(["env", f"LD_PRELOAD={library}", *workload("allocators", "strings")])
    copies = [stack["live_bytes"] for stack in report.stacks("strings") if "new_heap" not in names(stack)]
    assert sorted(filter(None, copies)) == [21, 40, 300, 5000]


OTHER_NAMES = {"tcmalloc": (54_321, 5), "mimalloc": (700, 1), "neither": (0, 0)}


@pytest.mark.parametrize("scenario", OTHER_NAMES)
def test_allocators_are_found_under_other_names_and_lookalikes_are_not(scenario):
    assert launch(workload("other_names", scenario)).live(scenario) == OTHER_NAMES[scenario]


def test_googles_tcmalloc_is_not_taken_for_glibc():
    report = launch(workload("other_names", "mismatch"), "--check")
    assert [finding["kind"] for finding in report.json["findings"]] == ["mismatched_free"]


def test_an_allocator_with_only_malloc_and_free_is_traced():
    command = ["env", f"LD_PRELOAD={workload('libminimal.so')[0]}", *workload("allocators", "arrays")]
    assert launch(command).live("arrays") == (20 * MIB, 20)


def test_a_shell_that_execs_a_static_program_leaves_nothing_of_its_own():
    report = launch(["sh", "-c", 'exec "$@"', "sh", *workload("static", "leak", 5)])
    assert report.live("leak") == LEAK
    assert report.process["comm"] == "static"
    assert {frame["module"] for stack in report.stacks() for frame in stack["frames"]} == {"static"}


def build(*command):
    subprocess.run(command, check=True)


COMPILE = ["-O2", "-g", "-D_GNU_SOURCE", "-fno-builtin", "-fno-optimize-sibling-calls", SOURCES / "processes.c"]


@pytest.mark.host
@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_musl_is_exact(link, tool, tmp_path):
    build(tool("musl-gcc"), *COMPILE, link, "-o", tmp_path / "program")
    report = launch([tmp_path / "program", "leak", 5])
    assert report.live("leak") == LEAK
    assert report.live("leak", view="mapped") == (0, 0)


def link_jemalloc(prefix, tool, folder, malloc=None):
    """A program that holds jemalloc, with a prefix on its functions. It calls `malloc` by another name if given one."""
    functions = "malloc calloc realloc posix_memalign aligned_alloc memalign valloc free malloc_usable_size mallctl"
    functions += " mallocx rallocx xallocx dallocx sdallocx"
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in functions.split()]
    build(tool("gcc"), *COMPILE, "-c", "-o", folder / "main.o")
    if malloc:
        build(tool("objcopy"), f"--redefine-sym=malloc={malloc}", folder / "main.o")
    build(tool("objcopy"), *renames, folder / "main.o")
    build(tool("objcopy"), "--strip-debug", *renames, LIBRARIES / "libjemalloc.a", folder / "jemalloc.a")
    build(tool("gcc"), "-no-pie", folder / "main.o", folder / "jemalloc.a", "-lm", "-o", folder / "program")
    return folder / "program"


@pytest.mark.host
@pytest.mark.parametrize("prefix", ["je_", "_rjem_", "je_arrow_"])
def test_a_prefixed_allocator_is_exact_and_once_stripped_is_named(prefix, tool, tmp_path):
    program = link_jemalloc(prefix, tool, tmp_path)
    assert launch([program, "leak", 5]).live("leak") == LEAK

    build(tool("strip"), program)
    with (
        Target([program, "leak", 5]) as stripped,
        Target(workload("processes", "leak", 5)) as other,
        attach([stripped, other]) as tracer,
    ):
        assert stripped.finish() == other.finish() == 0
        report = tracer.report()
    assert re.search("jemalloc.*resident", warnings(report.process_with(stripped.pid)))
    assert report.live(pid=other.pid) == LEAK


@pytest.mark.host
def test_the_function_that_an_allocator_is_inlined_in_is_named(tool, tmp_path):
    # An inlined copy of malloc's fast path leaves only this call behind.
    program = link_jemalloc("je_", tool, tmp_path, malloc="je_malloc_default")
    assert re.search(
        "jemalloc inlined in .*keep_mib.*misses the blocks", warnings(launch([program, "leak", 5]).process)
    )


@pytest.mark.host
def test_a_stripped_program_with_jemalloc_in_it_loses_no_new(tool, tmp_path):
    program = tmp_path / "program"
    source = SOURCES / "allocators.cpp"
    build(tool("g++"), "-O1", "-s", source, LIBRARIES / "libjemalloc_pic.a", "-o", program)
    report = launch([program, "arrays"])
    assert (20 * MIB, 20) in [(stack["live_bytes"], stack["live_count"]) for stack in report.stacks()]
    assert report.live()[0] < 21 * MIB
    assert not report.process["warnings"]


@pytest.mark.host
def test_a_program_that_runs_from_a_memfd_is_exact():
    script = "import os, sys; fd = os.memfd_create('program', 0); os.write(fd, open(sys.argv[1], 'rb').read())"
    script += "; os.execve(fd, sys.argv[1:], {})"
    assert launch([sys.executable, "-S", "-c", script, *workload("static", "leak", 5)]).live("leak") == LEAK


def test_a_file_with_the_mark_of_upx_is_said_to_be_packed(tmp_path):
    # Debian 12 has no UPX. What it writes has this mark, and no section headers.
    content = bytearray(workload("quick")[0].read_bytes())
    content[12:16] = b"UPX!"
    content[0x28:0x30], content[0x3C:0x40] = bytes(8), bytes(4)
    program = tmp_path / "program"
    program.write_bytes(content)
    program.chmod(0o700)
    assert re.search("program is packed.*upx -d", warnings(launch([program]).process))


@pytest.mark.host
def test_a_go_program_is_unharmed_and_its_c_blocks_are_seen(tool, tmp_path):
    build(tool("go"), "build", "-o", tmp_path / "cgo", SOURCES / "cgo.go")
    traced = run([tmp_path / "cgo"])
    assert (0, traced.stdout) == untraced([tmp_path / "cgo"])
    assert traced.report.live("keep_from_go") == (8000, 8)


@pytest.mark.host
@pytest.mark.parametrize("version", [7, 8])
def test_redis_grows_by_what_it_says_itself(version, tool, tmp_path):
    # Debian's redis-tools has the server under another name, and starts no service.
    server, socket = tmp_path / "redis-server", tmp_path / "socket"
    server.symlink_to(tool("redis-check-rdb") if version == 7 else from_conda("bin/redis-server"))

    def ask(program, *arguments):
        return subprocess.check_output([tool(program), "-s", socket, *arguments], text=True)

    def used_memory():
        return int(re.search(r"used_memory:(\d+)", ask("redis-cli", "info", "memory"))[1])

    with Child([server, "--port", 0, "--unixsocket", socket, "--save", "", "--dir", tmp_path]) as redis:
        redis.stdout.expect("(?i)ready to accept")
        before = used_memory()
        with attach(redis) as tracer:
            # Redis counts sizes as rounded up by its allocator, which would weigh more with small values.
            ask("redis-benchmark", "-q", "-t", "set", "-n", "20000", "-r", "100000000", "-d", "1000", "-P", "16")
            growth = used_memory() - before
            live, _ = tracer.stop().live()
    print(f"live bytes are {live / growth:.1%} of the growth in used_memory")
    assert growth > 10_000_000
    assert live == pytest.approx(growth, rel=0.05)


@pytest.mark.host
def test_redis_8_without_its_symbols_is_not_said_to_be_exact(tool, tmp_path):
    server = tmp_path / "redis-server"
    build(tool("strip"), "-o", server, from_conda("bin/redis-server"))
    report = launch([server, "--version"], env={"LD_LIBRARY_PATH": str(from_conda("lib"))})
    assert "may have jemalloc inlined" in warnings(report.process)


POOL = ["libplugin.so:pool_alloc(_,size)", "pool_free(_,ptr)", "pool_resize(ptr,size)", "pool_array(out,count,size)"]


@pytest.mark.parametrize("source", ["flags", "file"])
def test_a_described_allocator_feeds_the_pool_view(source, tmp_path):
    config = tmp_path / "livebytes.conf"
    config.write_text("".join(f"allocator = {function}\n" for function in POOL))
    flags = ["--config", config] if source == "file" else [f"--allocator={function}" for function in POOL]
    report = launch(workload("processes", "unloads"), *flags, env=PLUGIN)
    assert report.live(view="pool") == report.live("plugin_leak", view="pool") == (3120, 3)
    assert report.live("plugin_leak") == (7000, 1)


def test_a_described_function_that_is_not_there_is_named():
    assert "--allocator" in warnings(launch(workload("quick"), "--allocator", "absent(size)").process)


PAGES = {"ranges 1": 10, "ranges 2": 8, "ranges 3": 8, "ranges 4": 0}
PAGES |= {"fixed": 10, "moves": 30, "raw": 3, "breaks": 5, "impossible": 1}


@pytest.mark.parametrize("scenario", with_core(PAGES, "ranges 3"))
def test_mapped_pages_are_exact(scenario):
    report = launch(workload("allocators", *scenario.split()))
    assert report.live("main", view="mapped")[0] == PAGES[scenario] * mmap.PAGESIZE
    assert report.lost() == {}


def test_generated_code_is_named_from_its_perf_map():
    with Target(workload("allocators", "jit")) as target, attach(target) as tracer:
        try:
            target.run_to("done")
            report = tracer.stop()
        finally:
            Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    stack = report.stack("handler")
    assert [stack["frames"][0][field] for field in ("kind", "file", "line")] == ["javascript", "app.js", 7]
    assert (stack["live_bytes"], names(stack)[1]) == (4242, "jit")
