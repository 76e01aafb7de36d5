"""Runs bcc's memleak on one process, or on the kernel of a guest."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from live.children import Child


@cache
def kernel_source() -> tempfile.TemporaryDirectory[str]:
    """Merges Debian's two header packages: bcc compiles at each start, and wants one tree of any recent kernel."""
    common = max(Path("/usr/src").glob("linux-headers-*-common"), default=None)
    if common is None:
        raise SystemExit("memleak needs kernel headers: run scripts/install-deps bench")
    merged = tempfile.TemporaryDirectory()
    for package in common.parent.glob(common.name.removesuffix("common") + "*"):
        for part in ("include", "arch"):
            shutil.copytree(package / part, Path(merged.name) / part, copy_function=os.symlink, dirs_exist_ok=True)
    return merged


@contextlib.contextmanager
def start(pid: int) -> Iterator[Child]:
    """A memleak that has compiled its program and is about to set its probes."""
    env = {"BCC_KERNEL_SOURCE": kernel_source().name, "PYTHONUNBUFFERED": "1"}
    # Without -p it would trace the whole kernel.
    with Child(["memleak-bpfcc", "-p", pid, 1], env) as memleak:
        try:
            memleak.stdout.expect("^Attaching to pid")
        except AssertionError as error:
            raise SystemExit(f"memleak did not start:\n{''.join(memleak.stderr.lines)}") from error
        yield memleak


@contextlib.contextmanager
def attach(pid: int) -> Iterator[Child]:
    """A memleak whose probes are live, which only its first report shows."""
    with start(pid) as memleak:
        memleak.stdout.expect("stacks with outstanding allocations")
        yield memleak


@contextlib.contextmanager
def on_kernel(interval: int) -> Iterator[Child]:
    """A memleak whose probes are live on the whole kernel."""
    if "LIVEBYTES_GUEST" not in os.environ:
        raise SystemExit("this traces the whole kernel: run scripts/vm-test amd64-6.1 --bench whole-kernel")
    env = {"BCC_KERNEL_SOURCE": kernel_source().name, "PYTHONUNBUFFERED": "1"}
    with Child(["memleak-bpfcc", interval], env) as memleak:
        # Under emulation, compiling takes longer than any test may wait.
        while not any("stacks with outstanding" in line for line in memleak.stdout.lines):
            if any("Traceback" in line for line in memleak.stderr.lines):
                raise SystemExit(f"memleak did not start:\n{''.join(memleak.stderr.lines)}")
            time.sleep(1)
        yield memleak
