"""The HTML report of a real trace, driven in headless Chromium."""

import json

import pytest

from live.browser import browse
from live.children import Child
from live.harness import MIB, attach

pytestmark = pytest.mark.host

HOSTILE = "</script><img src=x onerror=alert(1)>"
# Ends with 8 MiB from the hostile name and 2 MiB from `small`; `early` holds 4 MiB only at the start.
PROGRAM = f"""
def early(): return bytearray(4 << 20)
def small(): return bytearray(2 << 20)
def late(): return bytearray(8 << 20)
late.__code__ = late.__code__.replace(co_name={HOSTILE!r}, co_qualname={HOSTILE!r})
input("ready\\n")
kept = early()
input("early\\n")
kept = late(), small()
input("late\\n")
"""


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "app.py").write_text(PROGRAM)
    with Child(["/usr/bin/python3", folder / "app.py"]) as target:
        target.stdout.expect("^ready$")
        with attach(target, "--interval", "100ms", "-o", folder / "a.html", "-o", folder / "a.json") as tracer:
            for step in ("early", "late"):
                target.send()
                target.stdout.expect(f"^{step}$")
                tracer.wait_for_a_later_snapshot()
            tracer.stop()
    return folder


@pytest.fixture(scope="module")
def tab(tool):
    with browse(tool("chromium")) as opened:
        yield opened


@pytest.fixture
def page(tab, traced):
    tab.open(traced / "a.html")
    yield tab
    assert tab.errors() == []


def rows(page):
    """The first figure of each row that holds MiB, by its function."""
    cells = zip(page.texts("#rows .row > :first-child"), page.texts("#rows .row > :last-child"), strict=True)
    return [
        (next(n for n in (HOSTILE, "small", "early") if n in stack), size) for size, stack in cells if "MiB" in size
    ]


def test_it_shows_the_total_of_the_json_and_fetches_nothing(page, traced):
    stacks = json.loads((traced / "a.json").read_text())["stacks"]
    total = sum(stack["live_bytes"] for stack in stacks if stack["view"] == "heap")
    assert total > 10 * MIB
    assert page.evaluate("document.getElementById('total').title") == f"{total} bytes"
    urls = [each["request"]["url"] for each in page.reported("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [(traced / "a.html").as_uri()]


def test_a_hostile_name_stays_text(page):
    page.click("#rows .row")
    assert HOSTILE in page.texts("#stack")[0]
    assert page.texts("img") == []


def test_the_table_sorts_and_searches(page):
    assert rows(page) == [(HOSTILE, "8.00 MiB"), ("small", "2.00 MiB")]
    page.click("#search")
    page.call("Input.insertText", text="small")
    assert rows(page) == [("small", "2.00 MiB")]
    page.call("Input.insertText", text="er than anything")
    assert page.texts("#rows .row") == []
    page.evaluate("update({search: 'app.py'})")
    page.click("#columns button")
    assert rows(page) == [("small", "2.00 MiB"), (HOSTILE, "8.00 MiB")]


def test_a_moment_and_a_range_show_what_was_freed_since(page):
    point = page.evaluate("data.processes[0].views.heap.findIndex(bytes => bytes >= 4 << 20)")
    across = page.evaluate(f"timeToX(data.times[{point}]) / $('timeline').clientWidth")
    page.click("#timeline", x=across)
    assert rows(page) == [("early", "4.00 MiB")]
    page.click("#timeline", x=across, drag_to=0.999)
    assert rows(page)[:2] == [(HOSTILE, "+8.00 MiB"), ("small", "+2.00 MiB")]
    page.click("#columns button")
    assert rows(page)[0] == ("early", "-4.00 MiB")


def test_the_flame_graph_zooms_and_unfolds_the_interpreter(page):
    def widths(name):
        return page.evaluate(f"flame.boxes.filter(box => boxName(box.node).startsWith({name!r})).map(box => box.width)")

    whole, depth = widths("all")[0], page.evaluate("flame.boxes.at(-1).depth + 1")
    assert widths("small") == [pytest.approx(whole / 5, rel=0.02)]
    page.click("#flame", x=0.9, y=2.5 / depth)
    assert (widths("small"), widths(HOSTILE)) == ([whole], [])
    page.click("#unzoom")
    assert widths("_PyEval") == widths("Py_") == []
    page.click("#all")
    assert widths("Py_")


def test_the_inferred_view_tells_its_age_and_what_each_row_rests_on(page):
    page.evaluate("update({view: 'inferred'})")
    assert "from a census" in page.texts("#caveats")[0]
    assert "Observed" in page.texts("#columns button")
    page.click("#rows .row")
    assert "observed block" in page.texts("#stack")[0]
