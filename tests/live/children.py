"""Child processes whose output can be waited for, and which never outlive their test."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Self, TypeVar

# Generous, as a probe costs up to 600 microseconds under emulation.
TIMEOUT = float(os.environ.get("LIVEBYTES_TEST_TIMEOUT", "600"))

Command = Sequence[object]
T = TypeVar("T")


class Stream:
    """Drains a pipe in the background, so that its writer never blocks."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.lines: list[str] = []
        self._next = 0
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._drain, args=(pipe,), daemon=True).start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                with self._changed:
                    self.lines.append(line.decode(errors="replace"))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def expect(self, pattern: str) -> re.Match[str]:
        """Waits for a matching line after the one that matched last."""
        deadline = time.monotonic() + TIMEOUT
        with self._changed:
            while True:
                while self._next < len(self.lines):
                    self._next += 1
                    if match := re.search(pattern, self.lines[self._next - 1]):
                        return match
                if self._ended or not self._changed.wait(deadline - time.monotonic()):
                    raise AssertionError(f"no line matches {pattern!r} in:\n{''.join(self.lines[-40:])}")

    def skip(self) -> None:
        """Passes over every line so far."""
        with self._changed:
            self._next = len(self.lines)

    def text(self) -> str:
        """Waits for the end of the stream and returns all of it."""
        with self._changed:
            assert self._changed.wait_for(lambda: self._ended, TIMEOUT), "the stream did not end"
            return "".join(self.lines)


class Child:
    """A running command with piped streams, in a process group of its own."""

    def __init__(self, command: Command, env: Mapping[str, str] | None = None) -> None:
        self._process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self.pid = self._process.pid
        self._stdin = self._process.stdin
        self.stdout = Stream(self._process.stdout)
        self.stderr = Stream(self._process.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Once the child is reaped, its id may belong to someone else.
        if self._process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.finish()

    def send(self, line: str = "") -> None:
        self._stdin.write(f"{line}\n".encode())
        self._stdin.flush()

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def wait(self) -> int:
        return self._process.wait(TIMEOUT)

    def finish(self) -> int:
        """Ends the input, which lets a workload run to its end, and returns the status."""
        with contextlib.suppress(BrokenPipeError):
            self._stdin.close()
        return self.wait()


def eventually(observe: Callable[[], T], accept: Callable[[T], bool]) -> T:
    """Polls for a state that nothing announces."""
    deadline = time.monotonic() + TIMEOUT
    while not accept(value := observe()):
        assert time.monotonic() < deadline, f"still {value}"
        time.sleep(0.05)
    return value
