// Works out from the reader's picks which owners, view and moments the page shows.

function ownersUnder(picked) {
  if (!picked) return [...data.owners.values()];
  return [picked, ...data.processes.filter(({ cgroups }) => cgroups.includes(picked.id))];
}

// The timeline has nothing of a past process from its end on. Picked alone, it keeps what it held as it ended.
function withLastFigures(process) {
  const views = {};
  const { owner, view, bytes } = data.stacks;
  for (const [name, totals] of Object.entries(process.views)) views[name] = [...totals];
  for (let stack = 0; stack < owner.length; stack++) {
    if (owner[stack] === process.id && bytes[stack]) views[data.views[view[stack]].name][data.last] += bytes[stack];
  }
  for (const totals of Object.values(views)) totals.fill(totals[data.last], process.end);
  return { ...process, views, totals: [...process.totals].fill(process.bytes, process.end) };
}

function sumOverTime(lists) {
  const sums = data.times.map(() => 0);
  for (const list of lists) list?.forEach((bytes, point) => (sums[point] += bytes ?? 0));
  return sums;
}

// Of the views with a fair part of the most bytes, the one that a verdict would prefer. The resident view comes last, as
// who first touched a page need not be who keeps it.
function tellingView(bytesIn) {
  const FAIR_PART = 1 / 4;
  const views = data.views
    .map((view, index) => ({ ...view, bytes: bytesIn(view, index) }))
    .filter(({ bytes }) => bytes);
  const most = Math.max(0, ...views.filter(({ quiet }) => !quiet).map(({ bytes }) => bytes));
  const lateness = ({ name, quiet }) => (quiet ? 2 : Number(name === "resident"));
  return (
    views
      .filter(({ bytes }) => bytes >= most * FAIR_PART)
      .sort((a, b) => lateness(a) - lateness(b) || a.rank - b.rank)[0]?.name ?? data.view
  );
}

// The view that is likeliest to answer, of those that have something to show.
function openingView(owners, totals) {
  const held = (name) => totals[name]?.[data.last] ?? 0;
  if (data.peak) return data.peak.view;
  if (data.viewWasChosen && data.view in totals) return data.view;
  if (data.difference) {
    const [before, moved] = [bytesAt(0), data.views.map(() => 0)];
    data.stacks.bytes.forEach((bytes, stack) => (moved[data.stacks.view[stack]] += Math.abs(bytes - before[stack])));
    return tellingView((view, index) => moved[index]);
  }

  const verdict = data.findings.find(
    ({ verdict, view, owner }) => verdict && held(view) && owners.some(({ id }) => id === owner),
  );
  if (verdict) return verdict.view;
  // Between its windows no other view has a busy process's heap by stack, and none has what came before an attach.
  const isBusy = owners.some((owner) => owner.windows && !isPast(owner));
  if (held("inferred") > 0 && (isBusy || (data.liveInterval !== null && held("inferred") > held(data.view))))
    return "inferred";
  return held(data.view) ? data.view : tellingView(({ name }) => held(name));
}

// Those that ran at that point, but whose first census was still to come.
function awaitingCensus({ processes, view }, point) {
  const awaits = ({ totals, views }) => totals[point] !== null && views[view]?.findIndex(Boolean) > point;
  return viewNamed(view).fromCensus && !data.difference ? processes.filter(awaits) : [];
}

function scopeOf(picks) {
  const picked = data.owners.get(picks.process) ?? (data.owners.size === 1 ? [...data.owners.values()][0] : null);
  const ended = picked && isPast(picked);
  const owners = ended ? [withLastFigures(picked)] : ownersUnder(picked);
  const totals = {};
  for (const { name } of data.views) {
    const sums = sumOverTime(owners.map(({ views }) => views[name]));
    if (sums.some(Boolean)) totals[name] = sums;
  }
  const view = viewNamed(picks.view) ? picks.view : openingView(owners, totals);
  const scope = { picked, ended, owners, processes: owners.filter(isProcess), totals, view };
  if (data.difference) return { ...scope, from: 0, to: data.last, diff: true };
  const to = picks.to < 0 ? data.last : nearest(data.times, picks.to);
  const first = () =>
    Math.max(
      0,
      data.times.findIndex((_, point) => point < to && !awaitingCensus(scope, point).length),
    );
  const from = picks.from < 0 ? first() : Math.min(to, nearest(data.times, picks.from));
  return { ...scope, from, to, diff: picks.diff && data.last > 0 };
}
