"""The page that `serve` keeps up to date, driven in headless Chromium."""

import re
import signal
from dataclasses import dataclass

import pytest

from live.cgroups import memory_cgroup
from live.harness import MIB, Target, workload
from live.serving import Server, get, serve

pytestmark = pytest.mark.host

# It pays for probes on the quiet process, and not on the busy one.
BUDGET = ("--max-overhead", "20%", "--max-cpu", "50%")


@dataclass
class Node:
    server: Server
    quiet: Target
    busy: Target
    cgroup: str


@pytest.fixture(scope="module")
def node():
    with (
        memory_cgroup(512 * MIB) as cgroup,
        Target([*cgroup.enter, *workload("orders", "serve")]) as quiet,
        Target(workload("busy", "plain", 0)) as busy,
    ):
        busy.run_to("second 1")
        with serve("-p", f"{quiet.pid},{busy.pid}", *BUDGET) as server:
            quiet.send()
            quiet.run_to("round")
            server.wait_for("livebytes_live_bytes", 32 * MIB, view="heap", pid=quiet.pid)
            server.wait_for("livebytes_mode", 1, mode="windows", pid=busy.pid)
            server.wait_for("livebytes_site_live_bytes", MIB, view="inferred", pid=busy.pid)
            yield Node(server, quiet, busy, cgroup.folder.name)


@pytest.fixture
def page(tab):
    yield tab
    # The browser logs each request that is refused or fails.
    assert [error for error in tab.errors() if error.get("entry", {}).get("source") != "network"] == []
    tab.open("about:blank")


def test_serve_prints_the_address_of_its_page(node):
    assert f"livebytes: the live page is at {node.server.url}/\n" in node.server.child.stderr.lines


def test_a_busy_process_opens_on_its_whole_heap_and_has_a_graph_of_holders(page, node):
    page.open(f"{node.server.url}/?pid={node.busy.pid}")
    assert re.match(r"inferred: ~?\d\d\.\d MiB", page.text("#total"))
    assert "read by a census" in page.text("#about") and "exact" not in page.text("#about")
    page.click("[data-key=view-objects]")
    assert page.text("#total").startswith("objects, by holder: ")
    assert page.evaluate("flame.boxes.filter(box => box.depth === 1).map(boxName)")[:2] == ["g_entries", "g_in_flight"]
    assert " under g_entries" in page.text("#rows .stack")
    page.open(f"{node.server.url}/?view=heap")
    assert f"It lacks busy ({node.busy.pid}), which is too busy" in page.text("#counts")


def test_a_page_of_one_pid_says_so_and_keeps_its_timeline(page, node):
    page.open(f"{node.server.url}/?pid={node.quiet.pid}&view=heap")
    assert f"only pid {node.quiet.pid}" in page.text("#notices") and page.texts("#notices a")
    assert str(node.busy.pid) not in page.text("#accounts")
    page.click("#timeline", x=0.01)
    assert page.text("#total").startswith("heap: 0 B live at ")
    page.click("#diff")
    page.click("#pause")
    assert re.match(r"heap: \+3\d\.\d MiB from ", page.text("#total"))


def test_a_cgroup_has_its_account_and_can_be_picked(page, node):
    page.open(f"{node.server.url}/?view=heap#paused=true")
    key = page.evaluate(f"data.cgroups.find(cgroup => cgroup.wholeName.endsWith({node.cgroup!r})).id")
    page.click(f"[data-key=cgroup-{key}]")
    assert re.search(rf"(?s){node.cgroup}.*limit 512 MiB.*anonymous 3\d\.\d MiB", page.text("#charges"))
    assert re.match(r"charged 3\d\.\d MiB", page.text("#legend"))
    assert f"({node.quiet.pid})" in page.text("#accounts") and f"({node.busy.pid})" not in page.text("#accounts")


def test_it_updates_in_place_and_keeps_what_was_picked_until_it_is_paused(page, node):
    def picked():
        return page.evaluate(
            "[$('search').value, document.activeElement.id, flame.zoomDepth, window.isSameLoad, location.hash]"
        )

    def take_orders():
        node.quiet.run_to("round")
        return page.text("#rows .row[aria-expanded=true] > :first-child")

    page.open(f"{node.server.url}/?view=heap")
    assert page.text("#status").startswith("Live, every ")
    page.click("#flame", y=30 / page.box("#flame")["height"])
    page.type("#search", "take_")
    page.click("#rows .row")
    page.click("#columns button")
    page.type("#search", "or")
    page.evaluate("window.isSameLoad = true")
    before = picked()
    assert before[:4] == ["take_or", "search", 1, True] and take_orders() == "512 KiB"
    page.wait_for("#rows .row[aria-expanded=true]", "^1.00 MiB")
    assert picked() == before and page.text("#columns button") == "Live ↑"

    page.click("#pause")
    assert page.text("#status").startswith("Paused: the figures are those of ")
    take_orders()
    node.server.wait_for("livebytes_live_bytes", 33.5 * MIB, view="heap", pid=node.quiet.pid)
    page.evaluate("refresh()")
    assert page.text("#rows .row[aria-expanded=true]").startswith("1.00 MiB")
    page.click("#pause")
    page.wait_for("#rows .row[aria-expanded=true]", "^1.50 MiB")
    page.click("#timeline")
    assert page.text("#status") == "Paused while a moment is picked"


def test_a_token_opens_it_and_a_stopped_server_leaves_it_stale(page, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    with (
        Target(workload("orders", "serve")) as target,
        serve("-p", target.pid, "--token-file", tmp_path / "token") as server,
    ):
        assert get(server.url + "/") == (401, b"Send the token as 'Authorization: Bearer TOKEN'.\n")
        page.open(server.url)
        assert page.reported("Network.responseReceived")[0]["response"]["status"] == 401
        assert page.evaluate("data") is None and "orders" not in page.evaluate("document.documentElement.outerHTML")
        page.type("#token", "sesam")
        page.press("Enter")
        page.wait_for("#status", "refused")
        page.type("#token", "sesame")
        page.press("Enter")
        page.wait_for("#accounts", rf"orders \({target.pid}\)")
        page.click("#all")
        addresses = [each["request"]["url"] for each in page.reported("Network.requestWillBeSent")]
        assert "sesam" not in " ".join([*addresses, page.evaluate("location.href + document.cookie")])

        page.reload()
        page.wait_for("#accounts", "orders")
        assert page.box("#unlock")["height"] == 0
        server.child.signal(signal.SIGTERM)
        page.wait_for("#status", "^Stale: the server does not answer; the figures are those of ")
        assert f"orders ({target.pid})" in page.text("#accounts")
