// The account of each process's RSS, fastest growing first, and of what the kernel charges each cgroup.
const PROCESSES_AT_FIRST = 4;
const CGROUPS_AT_FIRST = 2;
// Less than this, or than a hundredth, is not shown in red.
const LEAST_GROWTH = 1 << 20;

// Over the range that is picked, or else the second half of the owner's time, when it has done with starting.
function growthOf({ totals }, { diff, from, to }) {
  const [first, last] = [totals.findIndex((bytes) => bytes !== null), totals.findLastIndex((bytes) => bytes !== null)];
  const start = diff ? from : nearest(data.times, (data.times[first] + data.times[last]) / 2);
  const end = diff ? to : last;
  if (first < 0 || start >= end) return { bytes: 0 };
  return {
    bytes: (totals[end] ?? 0) - (totals[start] ?? 0),
    span: `from ${clock(data.times[start])} to ${clock(data.times[end])}`,
  };
}

function partsBar(parts, names, largest) {
  const total = sumOf(parts);
  const bar = element(
    "div",
    "parts",
    parts.map((bytes, part) => {
      const piece = titled(element("span", "", bytes > largest / 2.5 && size(bytes)), `${names[part]}: ${size(bytes)}`);
      piece.style.width = share(bytes, total);
      piece.style.background = `var(--${seriesColour(part)})`;
      return bytes > 0 && piece;
    }),
  );
  bar.style.width = share(total, largest);
  return bar;
}

function accountRow({ key, owner, status, bytes, parts }, names, largest, scope) {
  const growth = key === "charge" ? { bytes: 0 } : growthOf(owner, scope);
  const choose = () => pickOwner(state.process === owner.id ? -1 : owner.id);
  const row = button(
    `${key}-${owner.id}`,
    "account",
    choose,
    titled(element("span", "", owner.name, " ", dim(status)), owner.wholeName ?? ""),
    bold(size(bytes)),
    titled(
      element(
        "span",
        growth.bytes > Math.max(LEAST_GROWTH, bytes / 100) ? "grew" : "dim",
        growth.bytes !== 0 && signedSize(growth.bytes),
      ),
      growth.span ?? "",
    ),
    partsBar(parts, names, largest),
  );
  return marked(row, "aria-pressed", state.process === owner.id);
}

// A single account is spelled out in its legend.
function accountList(key, accounts, names, most, scope) {
  const shown = isOpen(key) ? accounts : accounts.slice(0, most + 1);
  const largest = Math.max(1, ...shown.map(({ bytes }) => bytes));
  const keys = names.map((name, part) => {
    const text = accounts.length === 1 ? `${name} ${size(accounts[0].parts[part])}` : name;
    return shown.some(({ parts }) => parts[part]) && legendKey(seriesColour(part), text);
  });
  return [
    shortList(key, accounts, most, (account) => accountRow(account, names, largest, scope)),
    element("div", "keys", keys),
  ];
}

function byGrowth(owners, scope) {
  const growth = new Map(owners.map((owner) => [owner, growthOf(owner, scope).bytes]));
  return owners.sort((a, b) => growth.get(b) - growth.get(a) || b.bytes - a.bytes);
}

function processAccount(process) {
  const status = process.running ? (process.windows ? "probed in windows" : "") : process.status;
  return { key: "rss", owner: process, status, bytes: process.bytes, parts: process.account };
}

function cgroupAccount(cgroup) {
  const limit = cgroup.limit ? `limit ${size(cgroup.limit)}` : "no limit";
  const status = phrases(
    limit,
    cgroup.holdsTracer && "livebytes is in it too",
    state.process === cgroup.id && cgroup.wholeName,
  );
  return { key: "cgroup", owner: cgroup, status, bytes: cgroup.bytes, parts: cgroup.charge };
}

function drawProcesses(scope) {
  const current = scope.processes.filter((process) => scope.ended || !isPast(process));
  const past = scope.ended ? [] : scope.processes.filter(isPast).sort((a, b) => b.bytes - a.bytes);
  const whileRunning = isServed() ? "now" : `at ${clock(data.times[data.last])}`;
  const when = scope.ended ? "as it ended" : current.some(({ running }) => running) ? whileRunning : "at the end";
  fill("rss", `RSS ${data.last ? when : ""}`.trim(), `: ${size(sumOf(current.map(({ bytes }) => bytes)))}`);
  const span = current.length > 0 && growthOf(byGrowth(current, scope)[0], scope).span;
  fill(
    "rss-note",
    phrases(
      current.length > 1 && counted(current.length, "process", "es"),
      span && `change ${scope.diff ? span : "in the second half"}`,
    ),
  );
  fill("accounts", accountList("processes", current.map(processAccount), data.parts, PROCESSES_AT_FIRST, scope));
  fill(
    "ended",
    past.length > 0 && [
      toggle(
        "ended",
        "link opener",
        false,
        `${counted(past.length, "process", "es")} ended earlier, and ${past.length > 1 ? "are" : "is"} in no later sum`,
      ),
      isOpen("ended") && accountList("past", past.map(processAccount), data.parts, PROCESSES_AT_FIRST, scope),
    ],
  );
}

function drawCharges(scope) {
  const cgroups = data.cgroups.filter((cgroup) =>
    scope.picked
      ? scope.picked === cgroup || scope.picked.cgroups?.includes(cgroup.id)
      : !cgroup.ended || data.cgroups.every(({ ended }) => ended),
  );
  const accounts = byGrowth(cgroups, scope).map(cgroupAccount);
  // Without a cgroup, or when it is picked, a process's own charge is of interest.
  const [only] =
    scope.processes.length === 1 && (state.process === scope.processes[0].id || !cgroups.length) ? scope.processes : [];
  if (only)
    accounts.push({
      key: "charge",
      owner: only,
      status: "with its page tables",
      bytes: sumOf(only.charge),
      parts: only.charge,
    });
  $("charged").hidden = !accounts.length;
  fill("charges", accountList("cgroups", accounts, data.chargeParts, CGROUPS_AT_FIRST, scope));
}
