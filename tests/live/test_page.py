"""The HTML reports of real traces, driven in headless Chromium."""

import base64
import json
import re
import signal
import subprocess

import pytest

from live.cgroups import memory_cgroup
from live.children import TIMEOUT, Child, eventually
from live.harness import LISTEN, LIVEBYTES, MIB, Target, Tracer, attach, source_line, workload
from live.pythons import SCRIPTS, TOOLS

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
SLOW_SHUTDOWN = r"""
import os
class Cache(list):
    def __del__(self, read=os.read, write=os.write):
        write(1, b"ending\n"); read(0, 1)
        self.clear()
        write(1, b"gone\n"); read(0, 1)
kept = Cache([b"x" * (32 << 20)])
input("ready\n")
"""


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "app.py").write_text(PROGRAM)
    with Child(["/usr/bin/python3", folder / "app.py"]) as target:
        target.stdout.expect("^ready$")
        with attach(target, "--interval", "100ms", "-o", folder / "a.html", "-o", folder / "a.db") as tracer:
            for step in ("early", "late"):
                target.send()
                target.stdout.expect(f"^{step}$")
                tracer.wait_for_a_later_snapshot()
            (folder / "a.json").write_text(json.dumps(tracer.stop().json))
    return folder


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """A C++ service whose growth is found before it frees a block twice."""
    folder = tmp_path_factory.mktemp("page")
    outputs = ("-o", folder / "a.html", "-o", folder / "a.speedscope.json")
    with Tracer("--check", *LISTEN, *outputs, "--", *workload("orders", "serve")) as tracer:
        tracer.wait_for_url()
        tracer.send()

        def findings_after_a_round():
            tracer.send()
            tracer.stdout.expect("^round$")
            return tracer.metrics().text

        eventually(findings_after_a_round, lambda text: re.search('kind="growth".*take_order', text))
        tracer.send("1")
        return folder, tracer.report(128 + signal.SIGABRT).json


@pytest.fixture(scope="module")
def recycled(tmp_path_factory):
    """Four workers, one after the other."""
    path = tmp_path_factory.mktemp("page") / "a.html"
    workers = []
    with Tracer(*LISTEN, "-o", path, "--", "/usr/bin/python3", SCRIPTS / "recycles.py") as tracer:
        tracer.wait_for_url()
        for _ in range(4):
            tracer.send("\n" if workers else "")
            workers.append(int(tracer.stdout.expect(r"^worker (\d+)")[1]))
            tracer.wait_for_a_later_snapshot()
        assert tracer.finish() == 0
    return path, workers


@pytest.fixture
def blank(tab):
    tab.resize(1200, 1400)
    yield tab
    assert tab.errors() == []


@pytest.fixture
def page(blank, traced):
    blank.open(traced / "a.html")
    return blank


def written(path, *arguments):
    subprocess.run([LIVEBYTES, *map(str, arguments), "-o", path], capture_output=True, timeout=TIMEOUT, check=True)
    return path


def rows(page):
    """The first figure of each row that holds MiB, by its function."""
    cells = zip(page.texts("#rows .row > :first-child"), page.texts("#rows .stack"), strict=True)
    return [
        (next(n for n in (HOSTILE, "small", "early") if n in stack), size) for size, stack in cells if "MiB" in size
    ]


def widths(page, name):
    return page.evaluate(f"flame.boxes.filter(box => boxName(box).startsWith({name!r})).map(box => box.width)")


def across(page, point):
    """Where a point lies on the timeline, as a share of its width."""
    return page.evaluate(f"timeToX(data.times.at({point})) / $('timeline').clientWidth")


def early_point(page):
    return page.evaluate("data.processes[0].views.heap.findIndex(bytes => bytes >= 4 << 20)")


def total(page):
    return int(page.evaluate("$('total').title").removesuffix(" bytes"))


def test_it_shows_the_total_of_the_json_and_fetches_nothing(page, traced):
    stacks = json.loads((traced / "a.json").read_text())["stacks"]
    assert total(page) == sum(stack["live_bytes"] for stack in stacks if stack["view"] == "heap") > 10 * MIB
    urls = [each["request"]["url"] for each in page.reported("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [(traced / "a.html").as_uri()]
    assert "exact heap since the attach" in page.text("#about")


def test_a_hostile_name_stays_text(page):
    page.click("#rows .row")
    assert HOSTILE in page.text(".details")
    assert page.texts("img") == []


def test_the_table_sorts_and_searches(page):
    assert rows(page) == [(HOSTILE, "8.00 MiB"), ("small", "2.00 MiB")]
    page.type("#search", "small")
    assert rows(page) == [("small", "2.00 MiB")]
    page.type("#search", "er than anything")
    assert page.texts("#rows .row") == []
    page.click("#reset")
    page.type("#search", "app.py")
    page.click("#columns button")
    assert rows(page) == [("small", "2.00 MiB"), (HOSTILE, "8.00 MiB")]


def test_a_moment_and_a_range_show_what_was_freed_since(page):
    early = across(page, early_point(page))
    page.click("#timeline", x=early)
    assert rows(page) == [("early", "4.00 MiB")]
    page.click("#timeline", x=early, drag_to=0.999)
    assert rows(page) == [(HOSTILE, "+8.00 MiB"), ("early", "-4.00 MiB"), ("small", "+2.00 MiB")]


def test_the_link_has_the_whole_state_and_a_control_resets_it(page):
    def seen():
        return page.text(), page.evaluate("[$('search').value, $('all').checked, flame.zoomDepth]")

    at_first = seen()
    page.click("#timeline", x=across(page, early_point(page)), drag_to=0.999)
    page.click("#all")
    page.type("#search", "app.py")
    page.click("#flame", x=0.1, y=30 / page.box("#flame")["height"])
    page.click("#columns button")
    page.click("#rows .row")
    picked = seen()
    assert ("early", "-4.00 MiB") in rows(page) and picked[1] == ["app.py", True, 1] and page.texts(".details")
    page.open(page.evaluate("location.href"))
    assert seen() == picked
    page.click("#reset")
    assert (seen(), page.evaluate("location.hash")) == (at_first, "")
    page.evaluate("history.back()")
    eventually(seen, picked.__eq__)


def test_a_damaged_link_still_opens(blank, traced):
    blank.open((traced / "a.html").as_uri() + "#view=none&process=77&from=x&to=1e99&zoom=%00&rows=&open=..&sort=No")
    assert "no longer kept" in blank.text("#notices")
    assert blank.text("#total").startswith("heap: ")


def test_a_zoom_narrows_the_table_and_all_frames_unfolds_the_interpreter(page):
    (whole,) = widths(page, "all")
    assert widths(page, "small") == [pytest.approx(whole / 5, rel=0.02)]
    page.click("#flame", x=0.9, y=50 / page.box("#flame")["height"])
    assert (widths(page, "small"), widths(page, HOSTILE)) == ([whole], [])
    assert rows(page) == [("small", "2.00 MiB")] and "under small" in page.text("#narrowed")
    page.click("#unzoom")
    assert len(rows(page)) == 2
    assert widths(page, "_PyEval") == widths(page, "Py_") == []
    page.click("#all")
    assert widths(page, "Py_")


def test_the_keyboard_reaches_moments_boxes_and_rows(page):
    def tab_to(selector):
        for _ in range(40):
            page.press("Tab")
            if page.evaluate(f"document.activeElement.matches({selector!r})"):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    tab_to("#timeline")
    page.press("Home", *["ArrowRight"] * early_point(page))
    assert rows(page) == [("early", "4.00 MiB")]
    page.press("End")
    page.press("Home", shift=True)
    assert rows(page) == [(HOSTILE, "+8.00 MiB"), ("small", "+2.00 MiB")]
    tab_to("#flame")
    page.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert "small app.py:3" in page.text("#hover")
    page.press("Enter")
    assert rows(page) == [("small", "+2.00 MiB")]
    page.press("Escape")
    tab_to("#rows .row")
    page.press("ArrowDown", "Enter")
    assert "small app.py:3" in page.text(".details")


def test_the_inferred_view_tells_its_age_and_what_each_row_rests_on(page):
    page.click("[data-key=view-inferred]")
    assert "from a census" in page.text("#caveats")
    assert "Observed" in page.texts("#columns button")
    page.click("#rows .row")
    assert re.search("observed block|no such block was seen", page.text(".details"))


def test_a_difference_opens_on_what_grew_and_shrank_and_between_what(page, traced):
    recording, early = traced / "a.db", page.evaluate(f"data.times[{early_point(page)}]")
    page.open(written(traced / "diff.html", "diff", f"{recording}@{early + 0.001:.3f}s", recording))
    assert re.fullmatch(r"From \S*a.db at \S+ to \S*a.db at \S+", page.text("#sides"))
    assert re.search(r"\+8.00 MiB\s+</script>.*\s+\+2.00 MiB\s+small app.py:3", page.text("#grew"))
    assert re.search(r"-4.00 MiB\s+early app.py:2", page.text("#shrank"))
    assert rows(page) == [(HOSTILE, "+8.00 MiB"), ("early", "-4.00 MiB"), ("small", "+2.00 MiB")]
    assert not re.search("Findings|all processes|running", page.text())
    page.click("#shrank button")
    assert rows(page) == [("early", "-4.00 MiB")] and "Blocks -1" in page.text(".details")


def test_the_page_of_a_peak_says_which_it_is(blank, traced):
    blank.open(written(traced / "peak.html", "report", traced / "a.db", "--at", "peak"))
    assert "peak" in blank.text("#notices") and "at its peak" in blank.text("#total")
    assert rows(blank) == [(HOSTILE, "8.00 MiB"), ("early", "4.00 MiB"), ("small", "2.00 MiB")]


def test_a_filtered_page_says_so(page, traced):
    assert page.text("#notices") == ""
    page.open(written(traced / "small.html", "report", traced / "a.db", "--match", "small"))
    assert "only stacks that match 'small'" in page.text("#notices")
    assert rows(page) == [("small", "2.00 MiB")]


def test_a_double_free_comes_first_and_open_with_its_stacks_in_time_order(blank, crashed):
    folder, report = crashed
    blank.open(folder / "a.html")
    assert blank.texts(".message b")[:3] == ["double free", "fatal signal", "growth"]
    moments = next(finding["moments"] for finding in report["findings"] if finding["kind"] == "double_free")
    steps = [re.fullmatch(r"\d\. (.*) thread (\d+) · (\S+) s", step).groups() for step in blank.texts(".step")]
    assert [(name, int(thread), float(time)) for name, thread, time in steps] == [
        (name, moments[key]["tid"], pytest.approx(moments[key]["time_seconds"], abs=0.001))
        for name, key in (("allocated", "allocated"), ("freed", "freed"), ("freed again", "at"))
    ]
    assert blank.texts(".story .code b") == ["open_ticket", "close_ticket", "expire_ticket"]


def test_a_finding_leads_to_its_process_view_box_and_row(blank, crashed):
    folder, report = crashed
    blank.resize(1200, 600)
    blank.open((folder / "a.html").as_uri() + "#view=resident&search=catalogue")
    blank.click(".finding:not(.event) .message")
    assert blank.texts("#process :checked") == [f"orders ({report['processes'][0]['pid']})"]
    assert blank.texts("#views [aria-pressed=true]") == ["heap"]
    assert blank.evaluate("boxName(flame.boxes[flame.zoomDepth])") == "take_order"
    assert f"take_order orders.cpp:{source_line('orders.cpp', 'note')}" in blank.text(".row[aria-expanded=true]:focus")
    assert 0 < blank.box("#flame")["top"] < blank.box(".row:focus")["bottom"] <= 600


@pytest.mark.parametrize("width", [1200, 560])
def test_a_cpp_row_has_the_users_line_first_and_its_process(blank, crashed, width):
    folder, report = crashed
    blank.resize(width, 900)
    blank.open((folder / "a.html").as_uri() + "#search=take_order")
    line = source_line("orders.cpp", "note")
    assert re.match(rf"take_order orders.cpp:{line} → std::\S*basic_string\S* . \S*serve", blank.text("#rows .stack"))
    assert blank.text("#rows .owner") == f"orders ({report['processes'][0]['pid']})"
    assert blank.box("#rows .stack")["width"] > 350
    for part in ("#rows .stack", "#rows .owner", "#timeline", "#flame", "#reset", ".story"):
        assert 0 < blank.box(part)["left"] < blank.box(part)["right"] < width, part
    assert blank.evaluate("document.documentElement.scrollWidth") <= width


def test_speedscope_itself_reads_its_file(blank, crashed):
    program = TOOLS / "speedscope/dist/release/index.html"
    if not program.exists():
        pytest.skip("speedscope is missing: scripts/install-deps test fetches it with npm")
    folder, _ = crashed
    contents = base64.b64encode((folder / "a.speedscope.json").read_bytes()).decode()
    (folder / "load.js").write_text(f"speedscope.loadFileFromBase64('a.speedscope.json', '{contents}')")
    blank.open(f"{program.as_uri()}#localProfilePath={folder}/load.js")
    blank.wait_for("body", r"heap \(1/\d\)")
    # Its table of functions.
    blank.press("3")
    assert re.search(r"32.00 MB \(\S+\)\s+0 B \(\S+\)\s+load_catalogue", blank.wait_for("body", "load_catalogue"))


def test_workers_that_replace_each_other_look_level(blank, recycled):
    path, workers = recycled
    blank.open(path)
    heap = blank.evaluate("shown.scope.totals.heap")
    busy = [point for point, size in enumerate(heap) if size > 10 * MIB]
    assert len(busy) >= len(workers) and max(heap) < 20 * MIB
    for point in (busy[len(busy) // 2], busy[-1]):
        blank.click("#timeline", x=across(blank, point))
        assert total(blank) == heap[point]
        assert blank.texts("#rows .row > :first-child")[0] == "10.0 MiB"
    blank.click("#timeline", x=across(blank, busy[0]), drag_to=across(blank, busy[-1]))
    assert abs(total(blank)) < MIB and widths(blank, "work ") == []


def test_an_ended_process_can_be_picked_and_its_figures_agree(blank, recycled):
    def figures():
        heading, legend = blank.text("#rss") + blank.text("#total"), blank.text("#legend")
        return [re.findall(r"(?:RSS|heap)[a-z :]*([\d.]+ \w?i?B)", text) for text in (heading, legend)]

    path, workers = recycled
    blank.open(path)
    heading, legend = figures()
    assert heading == legend and "0 B" not in legend
    blank.click("[data-key=ended]")
    blank.click(f"[data-key=rss-{blank.evaluate(f'data.processes.find(p => p.name.includes({workers[0]})).id')}]")
    assert blank.text("#total") == f"heap: 10.0 MiB held as python3 ({workers[0]}) ended"
    heading, legend = figures()
    assert heading == legend and "0 B" not in legend


def test_the_figures_of_a_run_that_has_ended_agree(blank, crashed):
    folder, report = crashed
    blank.open(folder / "a.html")
    rss = blank.text("#rss").removeprefix("RSS at the end: ")
    assert float(rss.removesuffix(" MiB")) == pytest.approx(report["processes"][0]["rss_bytes"] / MIB, rel=0.01)
    assert blank.texts("#legend .key")[0] == f"RSS {rss}" and blank.text("#accounts b") == rss


def test_hairline_stacks_are_drawn_as_one_box(blank, recycled):
    blank.open(recycled[0].as_uri() + "#search=crumbs.py")
    assert widths(blank, "<module> crumbs.py") == []
    assert max(box["width"] for box in blank.evaluate("flame.boxes.filter(box => box.merged >= 1990)")) > 100
    listed = len(blank.texts("#rows .row"))
    blank.click("[data-key=more-rows]")
    assert len(blank.texts("#rows .row")) == listed + 100


def test_a_cgroups_figures_stand_with_those_of_a_python_that_shuts_down(blank, tmp_path):
    with (
        memory_cgroup(256 * MIB) as cgroup,
        Target([*cgroup.enter, "/usr/bin/python3", "-c", SLOW_SHUTDOWN]) as target,
        attach(target, "--interval", "100ms", "-o", tmp_path / "a.html") as tracer,
    ):
        for step in ("ending", "gone"):
            target.run_to(step)
            tracer.wait_for_a_later_snapshot()
        target.finish()
        tracer.report()
    blank.open(tmp_path / "a.html")
    assert re.search(r"anonymous 3\d\.\d MiB", blank.text("#charges"))
