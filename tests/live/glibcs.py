"""Builds a C workload so that it runs on another release's glibc."""

import os
import subprocess
from pathlib import Path

from live.harness import SOURCES

# Debian's releases with glibc 2.31, 2.41 and 2.43.
RELEASES = ["bullseye", "trixie", "forky"]


def glibc_of(release: str) -> Path:
    folder = Path(os.environ.get("LIVEBYTES_TOOLS", ""), "glibc", release)
    found = next(folder.rglob("libc.so.6"), None)
    assert found, f"{folder} is missing: run scripts/install-deps test"
    return found


def build_for(release: str, name: str, folder: Path) -> Path:
    """It is linked against the oldest, and loads the one that is named."""
    oldest, libraries = glibc_of(RELEASES[0]).parent, glibc_of(release).parent
    start_files = next(oldest.parents[1].rglob("Scrt1.o")).parent
    flags = ["-O2", "-g", "-D_GNU_SOURCE", "-DOLDEST_GLIBC", "-fno-builtin", "-fno-optimize-sibling-calls"]
    links = [oldest / "libpthread.so.0", oldest / "libc.so.6", start_files / "libc_nonshared.a", "-nodefaultlibs"]
    loader = f"-Wl,-rpath-link,{oldest},--disable-new-dtags,-rpath,{libraries},-I,{next(libraries.glob('ld-linux*'))}"
    words = ["gcc", *flags, f"-B{start_files}", SOURCES / f"{name}.c", *links, loader, "-o", folder / name]
    subprocess.run([str(word) for word in words], check=True)
    return folder / name
