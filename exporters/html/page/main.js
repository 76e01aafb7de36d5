// Holds what the reader picked, and redraws the page when it changes.
const REFRESH_MILLISECONDS = 5000;
const state = { process: -1, view: data.view, search: "", all: false, diff: false, refresh: false, from: 0, to: END };
const viewsWithData = data.views.filter(({ name }) => data.processes.some(({ views }) => name in views));

// The choices are kept in the address, so that they outlast a reload. Moments are not: a live trace's points move.
const KEPT = ["process", "view", "search", "all", "diff", "refresh"];

function restoreState() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const key of KEPT.filter((name) => saved.has(name))) {
    const text = saved.get(key);
    state[key] = { string: text, number: Number(text), boolean: text === "true" }[typeof state[key]];
  }
  if (!processById.has(state.process)) state.process = data.processes.length === 1 ? data.processes[0].id : -1;
  if (!viewsWithData.some(({ name }) => name === state.view)) state.view = viewsWithData[0]?.name ?? data.view;
}

function drawControls() {
  for (const key of ["all", "diff", "refresh"]) $(key).checked = state[key];
  $("process").value = state.process;
  if ($("search").value !== state.search) $("search").value = state.search;
  for (const button of $("views").children) button.setAttribute("aria-pressed", button.textContent === state.view);
}

function censusAge() {
  if (state.to !== END || !data.views.find(({ name }) => name === state.view)?.fromCensus) return "";
  const ages = data.processes.filter(({ id }) => state.process < 0 || id === state.process).flatMap((p) => p.censusAge ?? []);
  return ages.length ? `from a census ${ages.length > 1 ? "up to " : ""}${clock(Math.max(...ages))} earlier` : "";
}

function drawHeading(chosen) {
  const figure = (bytes) => (chosen.estimated ? "~" : "") + (state.diff ? signedSize : size)(bytes);
  const when = state.diff ? `from ${clock(data.times[state.from])} to` : "live at";
  $("total").textContent = `${state.view}: ${figure(chosen.total)} ${when} ${clock(data.times[state.to])}`;
  $("total").title = `${chosen.total} bytes`;
  $("caveats").textContent = [
    `${count(chosen.shown.length)} ${chosen.shown.length === 1 ? "stack" : "stacks"}`,
    censusAge(),
    chosen.estimated && "~ estimated from samples",
    chosen.incomplete && `${share(chosen.incomplete, chosen.weight)} on incomplete stacks`,
    state.diff && "red grew, blue shrank",
    state.search && `${figure(chosen.matched)} matches`,
  ].filter(Boolean).join(" · ");
}

function update(change = {}) {
  Object.assign(state, change);
  const chosen = select(state);
  drawControls();
  drawHeading(chosen);
  drawTimeline(state);
  weighFlame(chosen, state.diff);
  drawFlame();
  drawTable(chosen, state);
  if (Object.keys(change).length) history.replaceState(null, "", `#${new URLSearchParams(KEPT.map((key) => [key, state[key]]))}`);
}

function watchControls() {
  $("process").append(new Option("All processes", -1));
  for (const { id, name } of data.processes) $("process").append(new Option(name, id));
  for (const { name, counts } of viewsWithData) {
    const button = element("button", "", name);
    button.title = counts;
    button.onclick = () => update({ view: name });
    $("views").append(button);
  }
  $("process").onchange = () => update({ process: Number($("process").value) });
  $("search").oninput = () => update({ search: $("search").value });
  for (const key of ["all", "diff", "refresh"]) $(key).onchange = () => update({ [key]: $(key).checked });
  $("diff").disabled = END === 0;
  $("live").hidden = !data.live;
  $("table").onscroll = drawRows;
  const repaint = () => {
    drawTimeline(state);
    drawFlame();
  };
  addEventListener("resize", repaint);
  matchMedia("(prefers-color-scheme: dark)").onchange = repaint;
  // A reload would take away a moment or a zoom that is being looked at.
  const isIdle = () => state.to === END && state.from === 0 && !flame.zoom && !document.hidden;
  if (data.live) setInterval(() => state.refresh && isIdle() && location.reload(), REFRESH_MILLISECONDS);
}

restoreState();
drawSummary();
watchControls();
watchTimeline(state, update);
watchFlame();
update();
