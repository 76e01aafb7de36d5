// What the page says of its figures: how they were taken, what was left out, and what the view counts.

function describeHeap() {
  if (data.censusOnly) return "a census of the heap";
  const current = data.processes.filter((process) => !isPast(process));
  const busy = current.filter(({ windows }) => windows).length;
  const hasView = (name) => data.processes.some(({ views }) => name in views);
  if (busy) {
    const whose = busy === current.length ? "heap" : `heap of ${counted(busy, "busy process", "es")}`;
    return `${whose} ${hasView("inferred") ? "read by a census, and its stacks inferred" : "probed only in short windows"}`;
  }
  if (!hasView("heap")) return "";
  const since = current.every(({ seenFromStart }) => seenFromStart) ? "" : " since the attach";
  return (data.sampleBytes ? `heap sampled every ${size(data.sampleBytes)}` : "exact heap") + since;
}

function drawAbout() {
  const losses = Object.entries(data.lost)
    .filter(([, number]) => number > 0)
    .map(([what, number]) => `${count(number)} ${what}`);
  const traced = [
    new Date(data.started).toLocaleString(),
    !data.censusOnly && `traced for ${clock(data.times[data.last])}`,
    describeHeap(),
    losses.length ? `lost: ${losses.join(", ")}` : !data.censusOnly && "nothing lost",
  ];
  fill("about", data.difference ? "a difference" : phrases(traced));
  const subject =
    data.processes.length === 1 ? data.processes[0].name : counted(data.processes.length, "process", "es");
  document.title = `livebytes: ${data.difference ? `${data.difference.before} to ${data.difference.after}` : subject}`;
}

// Thinning may have dropped a moment since the link was made.
function describeMoved(wanted, point) {
  if (wanted < 0 || data.difference || Math.abs(wanted - data.times[point]) < 0.001) return "";
  return `The moment at ${clock(wanted)} is no longer kept. The nearest, at ${clock(data.times[point])}, stands for it.`;
}

function drawNotices(scope) {
  const isNarrowedByPid = isServed() && new URLSearchParams(location.search).has("pid");
  const whole = isNarrowedByPid && Object.assign(element("a", "", "Show every process"), { href: location.pathname });
  const notices = [
    data.selection.length > 0 && [bold("This page shows "), data.selection.join("; "), ". ", whole],
    !data.owners.size && "No process is traced at this moment.",
    state.process >= 0 && !scope.picked && "The process that was picked is no longer kept, so all are shown.",
    describeMoved(state.from, scope.from),
    describeMoved(state.to, scope.to),
  ];
  fill(
    "notices",
    notices.filter(Boolean).map((notice) => element("div", "notice", notice)),
  );
}

function describeCensusAge({ view, processes, to }) {
  const ages =
    to === data.last && viewNamed(view).fromCensus ? processes.flatMap(({ censusAge }) => censusAge ?? []) : [];
  return ages.length ? `from a census ${ages.length > 1 ? "up to " : ""}${clock(Math.max(...ages))} earlier` : "";
}

// What the view cannot have seen.
function describeGaps(scope) {
  const { view, processes, ended } = scope;
  const point = scope.diff ? scope.from : scope.to;
  const awaiting = awaitingCensus(scope, point).length;
  if (awaiting)
    return `At ${clock(data.times[point])} it lacks ${counted(awaiting, "process", "es")} with no census yet.`;
  const { pauses, fromCensus } = viewNamed(view);
  const current = processes.filter((process) => ended || !isPast(process));
  const busy = pauses ? current.filter(({ windows }) => windows) : [];
  if (busy.length) {
    const whom = busy.length === 1 ? `${busy[0].name}, which is` : `${busy.length} processes that are`;
    return `It lacks ${whom} too busy to be probed all the time.`;
  }
  const isWhole =
    data.difference ||
    fromCensus ||
    view === "go" ||
    data.censusOnly ||
    current.every(({ seenFromStart }) => seenFromStart);
  return isWhole ? "" : "It lacks what was there before the attach.";
}

function describeWhen({ diff, from, to, ended, picked, view }) {
  const hasEnded = ended && to >= picked.end;
  if (data.difference) return "in all";
  if (diff) return `from ${clock(data.times[from])} to ${hasEnded ? "its end" : clock(data.times[to])}`;
  if (to === data.last && view === data.peak?.view) return `live at its peak, at ${clock(data.peak.time)}`;
  if (hasEnded) return `held as ${picked.name} ended`;
  return data.censusOnly && data.last === 0 ? "in use" : `live at ${clock(data.times[to])}`;
}

function drawHeading(scope, { allRows, weights, values }) {
  const mark = weightWith(allRows, ESTIMATED) ? "~" : "";
  const portion = (flag, words) =>
    weightWith(allRows, flag) > 0 && `${share(weightWith(allRows, flag), weights[0])} ${words}`;
  const moved = (sign, word) => {
    const rows = allRows.filter(({ value }) => Math.sign(value) === sign);
    return `${counted(rows.length, "stack")} ${word}${rows.length ? ` by ${size(sign * totalOf(rows))}` : ""}`;
  };
  const name = scope.view === "objects" ? "objects, by holder" : scope.view;
  fill("total", `${name}: ${mark}${(scope.diff ? signedSize : size)(values[0])} ${describeWhen(scope)}`);
  $("total").title = `${values[0]} bytes`;
  fill(
    "caveats",
    phrases(
      scope.diff
        ? [moved(1, "grew"), moved(-1, "shrank")]
        : counted(allRows.length, scope.view === "objects" ? "path" : "stack"),
      describeCensusAge(scope),
      mark && `~ estimated from ${scope.view === "inferred" ? "observed blocks" : "samples"}`,
      portion(UNATTRIBUTED, "with no known stack"),
      portion(INCOMPLETE, "on incomplete stacks"),
    ),
  );
  fill("counts", `It counts ${viewNamed(scope.view).counts}. `, element("span", "caution", describeGaps(scope)));
}
