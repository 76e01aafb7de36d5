"""The live screen, in tmux."""

import contextlib
import re
import shlex
import subprocess

import pytest

from live.children import TIMEOUT, eventually
from live.harness import LIVEBYTES, Target, source_line, workload

pytestmark = pytest.mark.host


class Terminal:
    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=True).stdout

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, pattern, *flags):
        return eventually(lambda: self.text(*flags), lambda text: re.search(pattern, text, re.MULTILINE))

    def press(self, *keys, expecting):
        self.tmux("send-keys", *keys)
        return self.shows(expecting)


@contextlib.contextmanager
def tracing(targets, folder, environment=""):
    """After the trace, the shell says how it ended and whether the terminal echoes again."""
    pids = ",".join(str(target.pid) for target in targets)
    trace = shlex.join([str(LIVEBYTES), "trace", "-p", pids, "--interval", "200ms"])
    script = f"trap : INT; {environment} {trace}; echo status $? $(stty -a | grep -ow -e '-\\?echo'); read line"
    terminal = Terminal(folder / "tmux")
    terminal.tmux("new-session", "-d", "-x", 120, "-y", 40, "sh", "-c", script)
    try:
        terminal.shows("^q quit")
        yield terminal
    finally:
        terminal.tmux("kill-server")


def test_from_processes_to_a_stack_and_a_holder_with_search_help_and_resizing(tmp_path):
    place = rf"growth\.c:{source_line('growth.c', 'leak')}"
    with (
        Target(workload("objects", "shop")) as level,
        Target(workload("growth", "leak")) as leaking,
        contextlib.ExitStack() as stack,
    ):
        level.run_to("stocked")
        terminal = stack.enter_context(tracing([level, leaking], tmp_path, "LC_ALL=C"))

        def leak_more():
            leaking.run_to("round")
            return terminal.text()

        screen = eventually(leak_more, re.compile(rf"^growth: growth \({leaking.pid}\): leak \({place}", re.M).search)
        assert re.search(rf"PROCESS\n.*/s  growth \({leaking.pid}\).*\n.*objects \({level.pid}\)", screen)

        terminal.press("Enter", expecting=rf"^processes > growth \({leaking.pid}\) > heap(?s:.*)leak \({place}\)")
        terminal.press("s", expecting="by change")
        terminal.press("Enter", expecting=rf"> stack(?s:.*)leak +{place}\n(?s:.*) main ")
        terminal.press("a", expecting="_start")
        terminal.press("?", expecting="search this table")

        terminal.press("Left", "Left", "Left", "/", "OBJ", "Enter", expecting="only rows with 'OBJ'")
        terminal.press("Enter", expecting=rf"objects \({level.pid}\) > holders(?s:.*)g_sessions")
        terminal.press("Tab", expecting="> types(?s:.*) Session$")
        terminal.press("/", "sessé", expecting="no row matches\n+/sessé$")
        terminal.press("BSpace", "ion", "Enter", "Enter", expecting="> types > Session(?s:.*)g_sessions$")

        terminal.tmux("resize-window", "-x", 50, "-y", 14)
        narrow = terminal.shows(r"\A(.*\n){13}q quit.* \.\.\.\n\Z")
        assert "g_sessions" in narrow
        terminal.tmux("resize-window", "-x", 120, "-y", 60)
        terminal.shows(r"\A(.*\n){59}q quit.*s sort\n\Z")
        terminal.press("q", expecting=rf"PROCESS(?s:.*)leak \({place}\)(?s:.*)^status 0 echo$")


def test_an_unknown_terminal_gets_the_screen_and_ctrl_c_restores_it(tmp_path):
    with Target(workload("growth", "leak")) as target, tracing([target], tmp_path, "TERM=unheard-of") as terminal:
        terminal.press("C-z", "f", expecting="^processes > findings")
        assert "q quit" not in terminal.press("C-c", expecting="^status 0 echo$")
