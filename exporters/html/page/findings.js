// Findings, worst first, each leading to its process, view, box and row; and the warnings below them.
const FINDINGS_AT_FIRST = 4;
const WARNINGS_AT_FIRST = 2;

const findingKey = ({ kind, owner, view, topic }, position) =>
  // Events are only ever added, and several can have one topic.
  `f${hashOf([kind, owner, view, topic, position].join()).toString(36)}`;

function goToFinding({ owner, view, row }) {
  const picks = { process: owner, search: "", diff: false, from: -1, to: -1, zoom: "" };
  if (row === null) {
    pick({ ...picks, view: view in scopeOf({ ...state, ...picks }).totals ? view : "" });
    return $("overview").scrollIntoView();
  }
  // A stack that holds nothing now is shown at the last moment at which it did.
  const held = (time, point) => point < data.owners.get(owner).end && bytesAt(point)[row] > 0;
  goToRow(row, { ...picks, to: data.stacks.bytes[row] ? -1 : (data.times.findLast(held) ?? -1) });
}

function occurrenceCard({ kind, stacks }, { name, thread, time, lines }, position) {
  const words = kind === "double_free" && name === "at" ? "freed again" : name;
  // The steps of a misuse can be microseconds apart.
  const when = [thread !== null && `thread ${thread}`, time !== null && `${time.toFixed(6)} s`];
  const heading = element(
    "div",
    "step",
    bold(stacks.length > 1 && time !== null && `${position + 1}. `, words),
    " ",
    dim(phrases(when)),
  );
  const own = lines.findIndex(([, , isOwn]) => isOwn);
  const frames = lines.map(([text, place], line) => frameLine(text, place, line === own));
  return element("div", "", heading, element("div", "code", frames.length ? frames : dim("its stack was not kept")));
}

function recentCalls(calls) {
  const runs = [];
  for (const [name, code] of calls) {
    if (runs.at(-1)?.name === name && runs.at(-1).code === code) runs.at(-1).times++;
    else runs.push({ name, code, times: 1 });
  }
  const named = runs.map(({ name, code, times }, index) => [
    index > 0 && ", ",
    name,
    times > 1 && ` ×${times}`,
    code !== 0 && element("span", "grew", ` (failed: ${code})`),
  ]);
  return (
    calls.length > 0 && element("div", "calls", dim("Calls before it, oldest first: "), element("span", "code", named))
  );
}

function findingCard(finding, position) {
  const alike = data.findings.slice(0, position).filter((other) => findingKey(other) === findingKey(finding));
  const key = findingKey(finding, alike.length);
  const { stacks, calls } = finding;
  // The worst event is read before anything else is.
  const byItself = position === 0 && !finding.verdict;
  const whose = phrases(data.owners.get(finding.owner).name, finding.count > 1 && `${count(finding.count)} times`);
  const kind = bold(finding.kind.replaceAll("_", " "));
  const link = button(
    `go-${key}`,
    "message",
    () => goToFinding(finding),
    kind,
    " ",
    dim(`${whose}:`),
    " ",
    finding.message,
  );
  const hasMore = stacks.length + calls.length > 0;
  return element(
    "div",
    finding.verdict ? "finding" : "finding event",
    titled(link, "Show its process, view and row"),
    hasMore && toggle(key, "link opener", byItself, stacks.length > 1 ? "Stacks" : "Stack"),
    hasMore &&
      isOpen(key, byItself) &&
      element(
        "div",
        "story",
        stacks.map((stack, step) => occurrenceCard(finding, stack, step)),
        recentCalls(calls),
      ),
  );
}

// One that many processes have is told once.
function distinctWarnings() {
  const distinct = new Map(data.warnings.map((warning) => [warning, { ...warning, names: [] }]));
  for (const { name, warnings } of data.processes) {
    for (const warning of warnings) {
      const key = `${warning.message}\n${warning.remedy}`;
      if (!distinct.has(key)) distinct.set(key, { ...warning, names: [] });
      distinct.get(key).names.push(name);
    }
  }
  return [...distinct.values()];
}

function warningCard({ message, remedy, names }) {
  const whose =
    names.length > 0 && `${names[0]}${names.length > 1 ? ` and ${counted(names.length - 1, "other")}` : ""}: `;
  return element("div", "warning", whose, message, remedy && dim(` — ${remedy}`));
}

function drawFindings() {
  $("verdicts").hidden = Boolean(data.difference);
  fill("no-findings", !data.findings.length && data.noFindings);
  fill("findings", shortList("findings", data.findings, FINDINGS_AT_FIRST, findingCard));
  fill("warnings", shortList("warnings", distinctWarnings(), WARNINGS_AT_FIRST, warningCard));
}
