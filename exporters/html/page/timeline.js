// The timeline of RSS and the views, on which a moment or a range is picked.
const PLOT = { left: 72, right: 10, top: 12, bottom: 128, height: 148 };

function timeToX(time) {
  const width = $("timeline").clientWidth - PLOT.left - PLOT.right;
  return PLOT.left + width * (END ? (time - data.times[0]) / (data.times[END] - data.times[0]) : 1);
}

function pointNear(x) {
  const distances = data.times.map((time) => Math.abs(timeToX(time) - x));
  return distances.indexOf(Math.min(...distances));
}

function timelineSeries(state) {
  const processes = data.processes.filter(({ id }) => state.process < 0 || id === state.process);
  const sum = (valuesOf) =>
    data.times.map((_, point) => processes.reduce((total, process) => total + (valuesOf(process)?.[point] ?? 0), 0));
  const views = data.views.map(({ name }, index) => ({ name, colour: seriesColour(index), values: sum((p) => p.views[name]) }));
  return [{ name: "RSS", colour: "text", values: sum((p) => p.rss) }, ...views.filter(({ values }) => values.some(Boolean))];
}

function drawTimeline(state) {
  const series = timelineSeries(state);
  const pen = penFor($("timeline"), PLOT.height);
  const most = Math.max(1, ...series.flatMap(({ values }) => values));
  const y = (bytes) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * bytes) / most;
  const xs = data.times.map(timeToX);

  pen.textAlign = "right";
  for (const bytes of [0, most / 2, most]) {
    pen.fillStyle = colour("line");
    pen.fillRect(PLOT.left, Math.round(y(bytes)), xs[END] - PLOT.left, 1);
    pen.fillStyle = colour("dim");
    pen.fillText(size(bytes), PLOT.left - 8, y(bytes));
  }
  for (let tick = END ? 0 : 4; tick <= 4; tick++) {
    const time = data.times[0] + ((data.times[END] - data.times[0]) * tick) / 4;
    pen.textAlign = tick === 0 ? "left" : tick === 4 ? "right" : "center";
    pen.fillText(clock(time), timeToX(time), PLOT.bottom + 13);
  }

  pen.fillStyle = colour("accent");
  pen.fillRect(xs[state.to] - 1, PLOT.top, 2, PLOT.bottom - PLOT.top);
  pen.globalAlpha = 0.13;
  if (state.diff) pen.fillRect(xs[state.from], PLOT.top, xs[state.to] - xs[state.from], PLOT.bottom - PLOT.top);
  pen.globalAlpha = 1;
  pen.lineJoin = "round";
  for (const line of series) {
    pen.strokeStyle = pen.fillStyle = colour(line.colour);
    pen.lineWidth = line.name === state.view ? 3 : 1.25;
    pen.beginPath();
    line.values.forEach((bytes, point) => pen.lineTo(xs[point], y(bytes)));
    pen.stroke();
    pen.beginPath();
    pen.arc(xs[state.to], y(line.values[state.to]), 3.5, 0, 2 * Math.PI);
    pen.fill();
  }
  const figure = (values) => (state.diff ? signedSize(values[state.to] - values[state.from]) : size(values[state.to]));
  $("legend").replaceChildren(...series.map((line) => legendKey(line.colour, `${line.name} ${figure(line.values)}`)));
}

function watchTimeline(state, update) {
  const canvas = $("timeline");
  let anchor = null;
  const picked = (event) => {
    const point = pointNear(event.offsetX);
    if (point === anchor) return { from: 0, to: point, diff: false };
    return { from: Math.min(anchor, point), to: Math.max(anchor, point), diff: true };
  };
  canvas.onpointerdown = (event) => {
    anchor = pointNear(event.offsetX);
    canvas.setPointerCapture(event.pointerId);
  };
  // The stacks follow when the drag ends, so that it stays smooth however many there are.
  canvas.onpointermove = (event) => anchor !== null && drawTimeline({ ...state, ...picked(event) });
  canvas.onpointerup = (event) => anchor !== null && update(picked(event));
  canvas.onlostpointercapture = () => (anchor = null);
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) update({ to: Math.min(END, Math.max(state.from, state.to + step)) });
  };
}
