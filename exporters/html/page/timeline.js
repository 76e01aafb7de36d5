// The timeline of RSS and the views, on which a moment or a range is picked.
const PLOT = { left: 72, right: 10, top: 12, bottom: 20 };

function timeToX(time) {
  const width = $("timeline").clientWidth - PLOT.left - PLOT.right;
  return PLOT.left + width * (data.last ? (time - data.times[0]) / (data.times[data.last] - data.times[0]) : 1);
}

// Address space can dwarf all else, so a quiet view is drawn only while it is shown.
function timelineSeries({ picked, processes, totals, view }) {
  const views = Object.entries(totals).filter(([name]) => name === view || !viewNamed(name).quiet);
  return present([
    picked &&
      !isProcess(picked) && { name: "charged", colour: "bad", values: picked.totals.map((bytes) => bytes ?? 0) },
    processes.length > 0 && {
      name: "RSS",
      colour: "text",
      values: sumOverTime(processes.map((process) => process.totals)),
    },
    views.map(([name, values]) => ({ name, values, colour: seriesColour(Object.keys(totals).indexOf(name)) })),
  ]);
}

function drawAxes(pen, most, y) {
  pen.textAlign = "right";
  for (const bytes of [0, most / 2, most]) {
    pen.fillStyle = colour("line");
    pen.fillRect(PLOT.left, Math.round(y(bytes)), timeToX(data.times[data.last]) - PLOT.left, 1);
    pen.fillStyle = colour("dim");
    pen.fillText(size(bytes), PLOT.left - 8, y(bytes));
  }
  const ticks = $("timeline").clientWidth < 480 ? 2 : 4;
  for (let tick = 0; tick <= ticks; tick++) {
    const time = data.times[0] + ((data.times[data.last] - data.times[0]) * tick) / ticks;
    pen.textAlign = tick === 0 ? "left" : tick === ticks ? "right" : "center";
    pen.fillText(clock(time), timeToX(time), y(0) + 13);
  }
}

function drawTimeline(scope) {
  const { from, to, diff } = scope;
  const series = timelineSeries(scope);
  const figure = (values) => (diff ? signedSize(values[to] - values[from]) : size(values[to]));
  fill("moment", describeWhen(scope).replace(/^(live|held) /, ""));
  fill(
    "legend",
    series.map((line) => legendKey(line.colour, `${line.name} ${markOf(line.name)}${figure(line.values)}`)),
  );

  const pen = penFor($("timeline"), $("plot").clientHeight);
  const height = $("plot").clientHeight - PLOT.top - PLOT.bottom;
  const most = Math.max(1, ...series.flatMap(({ values }) => values));
  const y = (bytes) => PLOT.top + height * (1 - bytes / most);
  const xs = data.times.map(timeToX);
  // The lines of a process that has ended stop there.
  const end = scope.ended ? scope.picked.end : data.last;
  drawAxes(pen, most, y);

  pen.fillStyle = colour("accent");
  pen.fillRect(xs[Math.min(to, end)] - 1, PLOT.top, 2, height);
  pen.globalAlpha = 0.13;
  if (diff) pen.fillRect(xs[from], PLOT.top, xs[to] - xs[from], height);
  pen.globalAlpha = 1;
  pen.lineJoin = "round";
  for (const line of series.sort((a, b) => (a.name === scope.view) - (b.name === scope.view))) {
    // Before the first census, nothing is known of its views.
    const start = viewNamed(line.name)?.fromCensus ? line.values.findIndex(Boolean) : 0;
    pen.strokeStyle = pen.fillStyle = colour(line.colour);
    pen.lineWidth = line.name === scope.view ? 3 : 1.25;
    pen.beginPath();
    for (let point = start; point <= end; point++) pen.lineTo(xs[point], y(line.values[point]));
    pen.stroke();
    pen.beginPath();
    pen.arc(xs[Math.min(to, end)], y(line.values[to]), 3.5, 0, 2 * Math.PI);
    pen.fill();
  }
}

// A range keeps its end, but the last moment alone stays the last as a live trace goes on.
function picksBetween(anchor, point) {
  if (point === anchor) return { from: -1, to: point === data.last ? -1 : data.times[point], diff: false };
  return { from: data.times[Math.min(anchor, point)], to: data.times[Math.max(anchor, point)], diff: true };
}

function stepMoment(event) {
  const { from, to, diff } = shown.scope;
  const moved = (point) => ({ ArrowLeft: point - 1, ArrowRight: point + 1, Home: 0, End: data.last })[event.key];
  if (moved(0) === undefined || event.altKey) return;
  event.preventDefault();
  const within = (point, least, most) => Math.min(most, Math.max(least, point));
  if (event.shiftKey) return adjust(picksBetween(within(moved(diff ? from : to), 0, to), to));
  const point = within(moved(to), diff ? from : 0, data.last);
  adjust(picksBetween(diff ? from : point, point));
}

// The point at which a drag began, while it lasts.
let dragAnchor = null;

function watchTimeline() {
  const canvas = $("timeline");
  const pointAt = (event) => nearest(data.times.map(timeToX), event.offsetX);
  canvas.onpointerdown = (event) => {
    dragAnchor = pointAt(event);
    canvas.setPointerCapture(event.pointerId);
  };
  // The stacks follow when the drag ends, so that it stays smooth however many there are.
  canvas.onpointermove = (event) =>
    dragAnchor !== null && drawTimeline(scopeOf({ ...state, ...picksBetween(dragAnchor, pointAt(event)) }));
  canvas.onpointerup = (event) => dragAnchor !== null && pick(picksBetween(dragAnchor, pointAt(event)));
  canvas.onlostpointercapture = () => (dragAnchor = null);
  canvas.onkeydown = stepMoment;
}
