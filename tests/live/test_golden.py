"""Every format of the released recordings, byte for byte. LIVEBYTES_REWRITE_GOLDEN=1 accepts an intended change."""

import gzip
import os
import re
import subprocess

import pytest

from live.children import TIMEOUT
from live.harness import LIVEBYTES, ROOT

pytestmark = pytest.mark.host

FIXTURES = ROOT / "tests/fixtures"
FORMATS = ["json", "folded", "pb.gz", "prom", "csv", "svg", "html", "speedscope.json", "trace.json"]
DIFFERENCE_FORMATS = ["json", "csv", "folded", "html"]
TERMINAL_FLAGS = ["", "--all-frames", "--at peak", "--view resident", "--match remember", "--pid 4300"] + [
    f"--by {key}" for key in ("function", "line", "module", "process", "rank")
]
# Each with the flags that its reports in the terminal get.
RECORDINGS = {
    # Of a real trace.
    "version-1": [""],
    # Made up, to also have Python, devices, windows, warnings and findings.
    "version-1-full": TERMINAL_FLAGS,
    # Of C++ and Python in a cgroup, with a child that aborts. It has peaks, objects and the inferred view.
    "version-1-revision-9": ["", "--at peak --pid 6", "--view inferred", "--pid 24", "--by holder", "--by process"],
    # Of a process with too many mappings to count at every snapshot.
    "version-1-revision-10": ["", "--at 3s"],
}


def output_of(*arguments):
    return subprocess.run([LIVEBYTES, *arguments], capture_output=True, timeout=TIMEOUT, check=True).stdout


def contents(path):
    """What does not depend on zlib's version, or on the page's own code."""
    if path.suffix == ".gz":
        return gzip.decompress(path.read_bytes())
    if path.suffix == ".html":
        return b"\n".join(re.findall(rb"<script type=.*?</script>", path.read_bytes()))
    return path.read_bytes()


def check(recording, name, found):
    golden = FIXTURES / "golden" / recording / name.removesuffix(".gz")
    if os.environ.get("LIVEBYTES_REWRITE_GOLDEN"):
        golden.parent.mkdir(parents=True, exist_ok=True)
        golden.write_bytes(found)
    assert found.split(b"\n") == golden.read_bytes().split(b"\n")


@pytest.mark.parametrize("recording", RECORDINGS)
@pytest.mark.parametrize("extension", FORMATS)
def test_a_report_file(recording, extension, tmp_path):
    path = tmp_path / f"report.{extension}"
    output_of("report", FIXTURES / f"{recording}.db", "-o", path)
    check(recording, path.name, contents(path))


@pytest.mark.parametrize("recording", RECORDINGS)
@pytest.mark.parametrize("extension", DIFFERENCE_FORMATS)
def test_a_difference_file(recording, extension, tmp_path):
    path = tmp_path / f"diff.{extension}"
    output_of("diff", FIXTURES / f"{recording}.db@0", FIXTURES / f"{recording}.db", "-o", path)
    check(recording, path.name, contents(path))


@pytest.mark.parametrize("recording", RECORDINGS)
@pytest.mark.parametrize(("name", "form"), [("terminal.txt", ["--plain"]), ("summary.txt", [])])
def test_the_terminal(recording, name, form, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    path = f"{recording}.db"
    text = b"$ diff\n" + output_of("diff", f"{path}@0", path, *form)
    for flags in RECORDINGS[recording]:
        if not form and flags.startswith(("--by", "--all-frames")):
            continue
        text += f"$ report {flags}\n".encode() + output_of("report", path, *flags.split(), *form)
    check(recording, name, text)
