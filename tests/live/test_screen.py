"""The live screen, on a real terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import time

from live.children import TIMEOUT
from live.harness import LIVEBYTES, Target, workload


def read_until(terminal, pattern):
    """Reads whole screens until one matches, and returns it."""
    text, deadline = "", time.monotonic() + TIMEOUT
    while not re.search(pattern, screen := text.split("\x1b[H")[-1]):
        assert time.monotonic() < deadline and select.select([terminal], [], [], TIMEOUT)[0], screen
        text += os.read(terminal, 1 << 16).decode(errors="replace")
    return screen


def test_keys_sort_change_view_open_a_stack_and_quit():
    with Target(workload("growth", "leak")) as target:
        pid, terminal = pty.fork()
        if pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
            arguments = ["livebytes", "trace", "-p", str(target.pid), "--interval", "100ms"]
            os.execve(LIVEBYTES, arguments, {"TERM": "xterm"})
        try:
            read_until(terminal, "q quit")
            target.run_to("round")
            read_until(terminal, r"512 KiB .* 8 .*leak < ")
            for keys, expected in [
                ("\r", r"growth\.c:\d+"),
                ("s", "by change"),
                ("v", r"\[7m mapped "),
                ("q", "heap: 512 KiB"),
            ]:
                os.write(terminal, keys.encode())
                screen = read_until(terminal, expected)
            assert "\x1b[?1049l" in screen
            assert termios.tcgetattr(terminal)[3] & termios.ECHO
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(terminal)
