"""Drives headless Chromium through its debugging pipe."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from live.children import TIMEOUT, eventually

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
]
# Keys that act by their code, and not by their name.
KEY_CODES = {"Tab": 9, "Enter": 13}
TYPED = {"Enter": "\r"}


class Page:
    """One tab. `events` holds all that it has reported."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._commands, self._replies = process.stdin, process.stdout
        self._buffer = b""
        self._calls = 0
        self._session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1200, 1400)

    def _receive(self) -> Any:
        while b"\0" not in self._buffer:
            assert select.select([self._replies], [], [], TIMEOUT)[0], "Chromium does not answer"
            chunk = os.read(self._replies.fileno(), 1 << 20)
            assert chunk, "Chromium ended"
            self._buffer += chunk
        text, self._buffer = self._buffer.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> Any:
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        self._commands.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def open(self, place: Path | str) -> None:
        """Loads a file or an address afresh, and returns once the page has been painted."""
        url = place.as_uri() if isinstance(place, Path) else place
        # A change of the fragment alone would load nothing.
        if "#" in url:
            self.open("about:blank")
        self._load("Page.navigate", url=url)

    def reload(self) -> None:
        self._load("Page.reload")

    def _load(self, method: str, **params: object) -> None:
        self.evaluate("0")
        self.events.clear()
        self.call(method, **params)
        while not self.reported("Page.loadEventFired"):
            self._receive()
        self.wait_for_paint()

    def wait_for_paint(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector: str) -> Any:
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def text(self, selector: str = "body") -> str:
        """What a reader sees in an element."""
        return str(self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText"))

    def wait_for(self, selector: str, pattern: str) -> str:
        return eventually(lambda: self.text(selector), lambda text: bool(re.search(pattern, text)))

    def box(self, selector: str) -> Any:
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def press(self, *keys: str, shift: bool = False) -> None:
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0), "modifiers": 8 if shift else 0}
            self.call(
                "Input.dispatchKeyEvent", type="keyDown", text=key if len(key) == 1 else TYPED.get(key, ""), **event
            )
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, selector: str, text: str) -> None:
        self.click(selector)
        self.call("Input.insertText", text=text)

    def click(self, selector: str, x: float = 0.5, y: float = 0.5, drag_to: float | None = None) -> None:
        """Places are shares of the element's width and height."""
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'nearest'}})")
        box = self.box(selector)
        end = x if drag_to is None else drag_to
        for kind, across in (("mousePressed", x), ("mouseMoved", end), ("mouseReleased", end)):
            place = {"x": box["x"] + box["width"] * across, "y": box["y"] + box["height"] * y}
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.wait_for_paint()

    def errors(self) -> list[Any]:
        """Uncaught exceptions, and what the Content-Security-Policy refused."""
        logged = [each for each in self.reported("Log.entryAdded") if each["entry"]["level"] == "error"]
        return logged + self.reported("Runtime.exceptionThrown")


@contextlib.contextmanager
def browse(chromium: str = "chromium") -> Iterator[Page]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium does not start as root with its sandbox.
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # It takes the pipe on descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", chromium, *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as process:
            try:
                yield Page(process)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
