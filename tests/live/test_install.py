"""What is installed, by CMake or from the package, works away from the checkout."""

import re
import subprocess

import pytest

from live.harness import BUILD, ROOT, workload
from live.report import Report

pytestmark = pytest.mark.host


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


def test_the_package_has_its_dependencies_and_files_and_traces(tmp_path, tool):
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
