// The top of the page: findings, warnings, the account of each process's RSS, and what the kernel charges.

function findingCard(finding) {
  const where = ` ${finding.owner}${finding.count > 1 ? `, ${count(finding.count)} times` : ""}`;
  const kind = element("b", "", finding.kind.replaceAll("_", " "));
  const card = element("details", "finding", element("summary", "", kind, finding.message, element("span", "dim", where)));
  for (const [name, lines] of Object.entries(finding.stacks).filter(([, all]) => all.length)) {
    card.append(element("div", "code", element("div", "dim", `${name}:`), ...lines.map(frameLine)));
  }
  return card;
}

const sumOf = (parts) => parts.reduce((sum, bytes) => sum + bytes, 0);

function accountRow(owner, parts, names, largest) {
  const total = sumOf(parts);
  const bar = element("div", "parts");
  bar.style.width = share(total, largest);
  parts.forEach((bytes, part) => {
    const piece = element("span", "", bytes > largest / 12 ? size(bytes) : "");
    piece.title = `${names[part]}: ${size(bytes)}`;
    piece.style.width = share(bytes, total);
    piece.style.background = `var(--${seriesColour(part)})`;
    bar.append(piece);
  });
  const name = element("span", "", owner.name, element("span", "dim", ` ${owner.status}`));
  return element("div", "account", name, element("b", "", size(total)), bar);
}

function drawCharges(owners) {
  const largest = owners.reduce((most, { charge }) => Math.max(most, sumOf(charge)), 0);
  for (const owner of owners) $("charges").append(accountRow(owner, owner.charge, data.chargeParts, largest));
  $("charge-parts").append(...data.chargeParts.map((name, part) => legendKey(seriesColour(part), name)));
}

function drawSummary() {
  const lost = Object.entries(data.lost).filter(([, number]) => number > 0);
  const losses = lost.map(([what, number]) => `${count(number)} ${what}`).join(", ");
  $("about").textContent = [
    new Date(data.started).toLocaleString(),
    `traced for ${clock(data.times[END])}`,
    data.sampleBytes ? `heap sampled every ${size(data.sampleBytes)}` : "exact heap",
    losses ? `lost: ${losses}` : "nothing lost",
  ].join(" · ");

  const findings = [...data.findings].sort((a, b) => b.verdict - a.verdict);
  for (const finding of findings) $("findings").append(findingCard(finding));
  if (!findings.length) $("findings").append(element("span", "dim", data.noFindings));

  const warn = (prefix, { message, remedy }) =>
    $("warnings").append(element("div", "warning", prefix, message, element("span", "dim", remedy && ` — ${remedy}`)));
  for (const warning of data.warnings) warn("", warning);
  const processes = data.processes.filter(({ account }) => account).sort((a, b) => b.bytes - a.bytes);
  for (const process of processes) {
    for (const warning of process.warnings) warn(`${process.name}: `, warning);
    if (process.windows) warn(`${process.name}: `, { message: "its allocators are probed only in short windows", remedy: "" });
    $("accounts").append(accountRow(process, process.account, data.parts, processes[0].bytes));
  }
  drawCharges([...data.cgroups, ...processes]);
  $("parts").append(...data.parts.map((name, part) => legendKey(seriesColour(part), name)));
}
