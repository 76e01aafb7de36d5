"""What is installed, by CMake or from the package, works away from the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from live.harness import BUILD, ROOT, workload
from live.report import Report

pytestmark = pytest.mark.host

NOTICES = "share/doc/livebytes/third-party-notices.txt"
# Their licences have exceptions for what a compiler puts into a program.
TOOLCHAIN = re.compile(r"libc6-dev|linux-libc-dev|lib(stdc\+\+|gcc|clang-common)-\d+-dev")


def output(*command):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd="/", input="")
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def assert_traces(program, folder):
    output(program, "trace", "-o", folder / "out.json", "--", *workload("accounting", "large"))
    assert Report(folder / "out.json").live() == (1 << 20, 1)


def test_the_installed_program_traces(prefix, tmp_path):
    assert_traces(prefix / "bin/livebytes", tmp_path)


def packages_of(paths):
    lines = output("dpkg-query", "--search", *paths).splitlines() if paths else []
    return {line.partition(":")[0] for line in lines}


def embedded_packages():
    """Those that give the program an archive, or headers and no shared library."""
    compiler, *words = output("ninja", "-C", BUILD, "-t", "commands", "livebytes").splitlines()[-1].split()[2:]
    assert [word for word in words if re.search("-B?static", word) and word.startswith("-")] == []
    linked = {word for word in words if word.startswith("/")}
    for name in (word[2:] for word in words if word.startswith("-l")):
        found = (output(compiler, f"-print-file-name=lib{name}.{kind}").strip() for kind in ("so", "a"))
        linked.add(next(os.path.normpath(path) for path in found if path.startswith("/")))
    archives = {path for path in linked if path.endswith(".a")}

    headers = set()
    for unit in output("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        if unit.startswith(("userspace/", "exporters/")):
            headers.update(Path(path).resolve() for path in re.findall(r"^ +(/.+)", unit, re.MULTILINE))
    foreign = {path for path in headers if not any(path.is_relative_to(own.resolve()) for own in (ROOT, BUILD))}
    embedded = packages_of(archives) | (packages_of(foreign) - packages_of(linked - archives))
    return {package for package in embedded if not TOOLCHAIN.fullmatch(package)}


def test_each_library_within_the_program_has_its_notice(prefix):
    notices = (prefix / NOTICES).read_text()
    packages = embedded_packages()
    assert {"libiberty-dev", "libcli11-dev"} <= packages
    unlisted = [name for name in packages if Path("/usr/share/doc", name, "copyright").read_text() not in notices]
    assert unlisted == [], "add them to cmake/Notices.cmake"
    for licence in {"LGPL-2.1", *re.findall(r"common-licenses/([\w.-]*\w)", notices)}:
        assert Path("/usr/share/common-licenses", licence).read_text() in notices


def test_the_package_has_its_dependencies_and_files_and_traces(prefix, tmp_path, tool):
    tool("dpkg-shlibdeps")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    depends = set(output("dpkg-deb", "--field", package, "Depends").replace(",", " ").split())
    assert {"libbpf1", "libdw1", "libsqlite3-0", "libcurl4", "ca-certificates"} <= depends
    root = tmp_path / "root"
    output("dpkg-deb", "--extract", package, root)
    for path in ("etc/livebytes/serve.conf", "usr/lib/systemd/system/livebytes.service"):
        assert (root / path).read_text() == (ROOT / "deploy" / path.rpartition("/")[2]).read_text()
    assert (root / "usr/share/man/man1/livebytes.1.gz").exists()
    assert (root / "usr" / NOTICES).read_text() == (prefix / NOTICES).read_text()
    version = output("dpkg-deb", "--field", package, "Version")
    assert output(root / "usr/bin/livebytes", "--version") == f"livebytes {version}"
    assert_traces(root / "usr/bin/livebytes", tmp_path)


def test_the_man_page_has_every_flag(prefix, tool):
    page = output(tool("groff"), "-man", "-Tascii", "-P-cbou", prefix / "share/man/man1/livebytes.1")
    for command in ("trace", "serve", "report", "diff", "doctor"):
        flags = re.findall(r"^  (?:-\w,)?(--[\w-]+)", output(prefix / "bin/livebytes", command, "--help"), re.MULTILINE)
        assert len(flags) > 5
        assert [flag for flag in flags if flag not in page] == []


def test_the_flags_page_is_up_to_date():
    generated = BUILD / "userspace/manual/flags.md"
    assert (ROOT / "docs/flags.md").read_text() == generated.read_text(), f"copy {generated} to docs/"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("d", "diff doctor"), ("trace --max-s", "--max-size --max-stacks"), ("report --view p", "python pinned pool")],
)
def test_bash_completes_commands_flags_and_values(prefix, typed, offered):
    script = """source "$0"; COMP_WORDS=(livebytes $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _livebytes livebytes "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
    """
    assert output("bash", "-c", script, prefix / "share/bash-completion/completions/livebytes", typed) == f"{offered}\n"


def test_zsh_completes_a_flag_and_its_value(prefix, tool):
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; livebytes() { echo got \$@ end }"
        zpty -w shell $'livebytes tr\t--vi\tten\t'
        zpty -r shell line '*got trace*end*'; echo $line
    """
    shown = output("timeout", 60, tool("zsh"), "-fc", script, "zsh", prefix / "share/zsh/site-functions")
    assert "got trace --view tensor end" in shown
