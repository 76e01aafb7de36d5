"""Skips the live tests where they cannot run, except in CI, where that is a failure."""

import ctypes
import os
import platform
import shutil
import signal
import struct
import tempfile
from pathlib import Path

import pytest

from live.browser import browse

BPF_SYSCALL = {"x86_64": 321, "aarch64": 280}


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def pytest_collection_modifyitems(items):
    if "LIVEBYTES_GUEST" not in os.environ:
        items[:] = [item for item in items if not item.get_closest_marker("guest")]


def can_create_bpf_map():
    create_map, array_type = 0, 2
    attributes = struct.pack("4I", array_type, 4, 4, 1)
    descriptor = ctypes.CDLL(None).syscall(BPF_SYSCALL[platform.machine()], create_map, attributes, len(attributes))
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


@pytest.fixture(scope="session", autouse=True)
def kernel():
    if os.geteuid() != 0:
        unavailable("the live tests need root")
    if not Path("/sys/kernel/btf/vmlinux").exists() or not can_create_bpf_map():
        unavailable("the live tests need a kernel with BPF and BTF")
    # A shell starts background jobs with SIGINT ignored, which children would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def tool():
    """Finds an installed program, for tests marked `host`."""
    return lambda name: shutil.which(name) or unavailable(f"{name} is missing: run scripts/install-deps test")


@pytest.fixture(scope="module")
def tab(tool):
    """A tab of Chromium that a module's tests share."""
    with browse(tool("chromium")) as opened:
        yield opened


@pytest.fixture
def shm():
    """A folder in a tmpfs."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def disk():
    """A folder whose files have a page cache."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)
