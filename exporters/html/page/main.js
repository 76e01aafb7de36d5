// The controls, and the redrawing of the page when a pick or the data changes.

// What is on the page now: its `scope`, and the rows and boxes that were `chosen`.
const shown = {};

function drawControls({ picked, totals, view, diff }) {
  const option = ({ id, name }) => new Option(name, id);
  const group = (label, owners) =>
    owners.length > 0 && marked(element("optgroup", "", owners.map(option)), "label", label);
  fill(
    "process",
    new Option("All processes", -1),
    data.processes.filter((process) => !isPast(process)).map(option),
    group("Ended earlier", data.processes.filter(isPast)),
    group("Cgroups", data.cgroups),
  );
  if ($("process").value !== String(picked?.id ?? -1)) $("process").value = picked?.id ?? -1;
  fill(
    "views",
    data.views
      .filter(({ name }) => name in totals || name === view)
      .map(({ name, counts }) =>
        titled(
          marked(
            button(`view-${name}`, "", () => pickView(name), name),
            "aria-pressed",
            name === view,
          ),
          `It counts ${counts}`,
        ),
      ),
  );
  if ($("search").value !== state.search) $("search").value = state.search;
  $("all").checked = state.all;
  $("diff").checked = diff;
  $("diff").parentElement.hidden = data.last === 0 || Boolean(data.difference);
  $("process").hidden = Boolean(data.difference);
  $("reset").disabled = !Object.keys(UNPICKED).some(isPicked);
}

// A server that has started again numbers its processes and its seconds afresh.
function forgetPicksOfOtherTrace() {
  if (!state.trace || state.trace === data.started) return;
  Object.assign(state, { process: -1, from: -1, to: -1, trace: 0 });
  writeLink(false);
}

function draw() {
  forgetPicksOfOtherTrace();
  const scope = scopeOf(state);
  const chosen = select(scope, state);
  const zoomHasMoved = state.zoom !== shown.zoom;
  Object.assign(shown, { scope, chosen, zoom: state.zoom });
  $("report").hidden = false;
  $("difference").hidden = !data.difference;
  $("overview").hidden = Boolean(data.difference);
  $("history").hidden = data.last === 0;
  drawAbout();
  drawLive();
  drawNotices(scope);
  drawFindings();
  drawControls(scope);
  if (data.difference) {
    drawDifference(scope, chosen);
  } else {
    drawProcesses(scope);
    drawCharges(scope);
    if (data.last > 0) drawTimeline(scope);
  }
  drawHeading(scope, chosen);
  drawFlame();
  if (zoomHasMoved) revealDepth(flame.zoomDepth && flame.zoomDepth + 2);
  drawTable(scope, chosen);
}

// From the first pick on the view is held, so that no update takes it from under the reader.
function change(picks, isStep) {
  Object.assign(state, { view: shown.scope.view }, picks);
  state.view = scopeOf(state).view;
  state.trace = isServed() && ["process", "from", "to"].some(isPicked) ? data.started : 0;
  draw();
  writeLink(isStep);
}

const pick = (picks) => change(picks, true);
const adjust = (picks) => change(picks, false);
const pickView = (view) => pick({ view, zoom: "" });

// The view stays if the owner has anything in it.
function pickOwner(process) {
  const { view } = shown.scope;
  pick({ process, view: view in scopeOf({ ...state, process }).totals ? view : "" });
}

function watchControls() {
  $("process").onchange = () => pickOwner(Number($("process").value));
  $("search").oninput = () => adjust({ search: $("search").value });
  $("all").onchange = () => pick({ all: $("all").checked, zoom: "" });
  $("diff").onchange = () => pick({ diff: $("diff").checked, from: -1 });
  $("reset").onclick = () => {
    Object.assign(state, UNPICKED);
    writeLink(true);
    draw();
  };
  const redraw = () => data && draw();
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  addEventListener("popstate", () => {
    readLink();
    redraw();
  });
}

readLink();
watchControls();
watchTimeline();
watchFlame();
watchTable();
if ($("data")) {
  loadData(document);
  draw();
}
if (isServed()) watchServer();
