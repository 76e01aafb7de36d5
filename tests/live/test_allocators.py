"""Every allocator gives the same exact table, and the `mapped` view follows ranges."""

import mmap
import platform
import re
import subprocess
from pathlib import Path

import pytest

from live.children import Child
from live.harness import MIB, PLUGIN, SOURCES, Target, attach, launch, run, workload
from live.marks import with_core
from live.report import names, warnings

LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
PRELOADS = {
    "glibc": "",
    "jemalloc": LIBRARIES / "libjemalloc.so.2",
    "tcmalloc": LIBRARIES / "libtcmalloc_minimal.so.4",
    "mimalloc": LIBRARIES / "libmimalloc.so.2",
}
LEAK = (5 * MIB + 3000, 4)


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


def link_jemalloc(prefix, tool, folder):
    """A program that holds jemalloc, with a prefix on its functions."""
    functions = "malloc calloc realloc posix_memalign aligned_alloc memalign valloc free malloc_usable_size mallctl"
    functions += " mallocx rallocx xallocx dallocx sdallocx"
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in functions.split()]
    build(tool("gcc"), *COMPILE, "-c", "-o", folder / "main.o")
    build(tool("objcopy"), *renames, folder / "main.o")
    build(tool("objcopy"), "--strip-debug", *renames, LIBRARIES / "libjemalloc.a", folder / "jemalloc.a")
    build(tool("gcc"), "-no-pie", folder / "main.o", folder / "jemalloc.a", "-lm", "-o", folder / "program")
    return folder / "program"


@pytest.mark.host
@pytest.mark.parametrize("prefix", ["je_", "_rjem_"])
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
def test_a_go_program_is_unharmed_and_its_c_blocks_are_seen(tool, tmp_path):
    build(tool("go"), "build", "-o", tmp_path / "cgo", SOURCES / "cgo.go")
    traced = run([tmp_path / "cgo"])
    assert (0, traced.stdout) == untraced([tmp_path / "cgo"])
    assert traced.report.live("keep_from_go") == (8000, 8)
    assert "Go's own heap" in warnings(traced.report.process)


@pytest.mark.host
def test_redis_grows_by_what_it_says_itself(tool, tmp_path):
    # Debian's redis-tools has the server under another name, and starts no service.
    server, socket = tmp_path / "redis-server", tmp_path / "socket"
    server.symlink_to(tool("redis-check-rdb"))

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
    stack = report.stack("JS:*handler app.js:7")
    assert (stack["live_bytes"], names(stack)[1]) == (4242, "jit")
