// The sortable table of stacks, in which a row leads with the user's line and opens to the whole stack.
const MORE_ROWS = 100;
const CALLERS_IN_A_ROW = 6;
const OWNERS_IN_A_ROW = 8;

const sumIn = (column, { parts }) => sumOf(parts.map((stack) => column[stack] ?? 0));
const ownerCount = ({ parts }) => new Set(parts.map((stack) => data.stacks.owner[stack])).size;

function ownersOf(row) {
  const owners = ownerCount(row);
  return owners > 1 ? counted(owners, "process", "es") : data.owners.get(data.stacks.owner[row.parts[0]]).name;
}

// Each has a `title`, and gives a row's `key` to sort by and its `cell`. A `minor` one is left out of a narrow window.
function tableColumns(scope, { tree, weights }) {
  const figure = (title, key, format, className = "") => ({
    title,
    key,
    className,
    cell: (row) => (row.flags & ESTIMATED ? "~" : "") + format(key(row)),
  });
  const magnitude = ({ value }) => Math.abs(value);
  // Counts are kept only for the last moment.
  const isLast = scope.to >= (scope.ended ? scope.picked.end : data.last);
  const blocks = data.difference
    ? figure("Blocks", (row) => row.blocks - sumIn(data.stacks.blocksBefore, row), signedCount, "minor")
    : isLast && figure("Blocks", (row) => row.blocks, count, "minor");
  const observed = (row) => sumIn(data.stacks.observed, row);
  return present([
    scope.diff
      ? [
          { ...figure("Change", (row) => row.value, signedSize), key: magnitude },
          figure("Before", (row) => row.live - row.value, size, "minor"),
          figure("After", (row) => row.live, size, "minor"),
          data.difference && blocks,
        ]
      : [
          figure("Live", (row) => row.value, size),
          { title: "Share", className: "minor brief", key: magnitude, cell: (row) => share(row.value, weights[0]) },
          blocks,
          isLast &&
            scope.view === "inferred" && {
              title: "Observed",
              className: "minor",
              key: observed,
              cell: (row) => count(observed(row)),
            },
          isLast && !viewNamed(scope.view).fromCensus && figure("Allocated", (row) => row.allocated, size, "minor"),
        ],
    {
      title: "Stack",
      className: "stack code",
      isText: true,
      key: (row) => data.labels[data.stacks.blamed[row.stack]].join(" "),
      cell: (row) => stackWords(tree, row.stack),
    },
    !data.difference && { title: "Process", className: "owner dim", isText: true, key: ownersOf, cell: ownersOf },
  ]);
}

// The line to blame, the library call that it made, and its callers; or a type, its holder, and the path between them.
function stackWords(tree, stack) {
  const { blamed, callee, flags, tag } = data.stacks;
  const nodes = nodesOf(tree, stack);
  const labels = nodes.map((node) => data.labels[tree.labels[node]]);
  const at = blamedAmong(tree, nodes, stack);
  const [name, place] = data.labels[blamed[stack]];
  const remarks = [
    tag[stack],
    ...labels.filter((label, index) => label[2] === REMARK && index !== at).map(([text]) => text),
  ];
  const callers = labels
    .slice(at + 1)
    .filter((label) => label[2] !== REMARK)
    .map(([text]) => text);
  const holder = flags[stack] & HELD && callers.pop();
  return [
    bold(name, place && !name.startsWith(place) && ` ${place}`),
    holder ? [" under ", bold(holder)] : callee[stack] >= 0 && ` → ${data.labels[callee[stack]][0]}`,
    flags[stack] & UNATTRIBUTED ? element("span", "tag", "no known stack") : "",
    remarks.filter(Boolean).map((text) => element("span", "tag", text)),
    dim(
      callers
        .slice(0, CALLERS_IN_A_ROW)
        .map((text) => ` ‹ ${text}`)
        .join(""),
    ),
  ];
}

function rowDetails(row, columns) {
  const { tree, valueOf } = shown.chosen;
  const byOwner = new Map();
  for (const stack of row.parts)
    byOwner.set(data.stacks.owner[stack], (byOwner.get(data.stacks.owner[stack]) ?? 0) + valueOf(stack));
  const owners = [...byOwner]
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, OWNERS_IN_A_ROW)
    .map(([id, bytes]) =>
      button(
        `${rowKey(tree, row.stack)}-${id}`,
        "link",
        () => pickOwner(id),
        `${data.owners.get(id).name} ${(shown.scope.diff ? signedSize : size)(bytes)}`,
      ),
    );
  const [observed, unreachable] = [data.stacks.observed, data.stacks.unreachable].map((column) => sumIn(column, row));
  const facts = phrases(
    columns.filter(({ isText }) => !isText).map(({ title, cell }) => `${title} ${cell(row)}`),
    data.stacks.tag[row.stack],
    observed > 0 && `inferred from ${counted(observed, "observed block")}`,
    row.flags & UNATTRIBUTED ? "no such block was seen being made" : "",
    unreachable > 0 && `${size(unreachable)} unreachable`,
  );
  const frames = nodesOf(tree, row.stack).map((node) => tree.labels[node]);
  return element(
    "div",
    "details",
    element("div", "dim", facts),
    !data.difference &&
      element(
        "div",
        "bar",
        owners,
        byOwner.size > owners.length && dim(`and ${count(byOwner.size - owners.length)} more`),
      ),
    element(
      "div",
      "code",
      frames.map((label) => frameLine(...data.labels[label].slice(0, 2), label === data.stacks.blamed[row.stack])),
    ),
  );
}

// Figures go largest first, and words by the alphabet.
function sortRows(rows, { key, isText }) {
  for (const row of rows) row.order = key(row);
  const sign = Boolean(isText) === state.reversed ? -1 : 1;
  rows.sort((a, b) => (a.order < b.order ? -sign : a.order > b.order ? sign : a.stack - b.stack));
}

function columnHeading(column, sorted) {
  const { title, className, isText } = column;
  const sort = () => adjust({ sort: title, reversed: column === sorted && !state.reversed });
  const arrow = column === sorted && (Boolean(isText) === state.reversed ? " ↓" : " ↑");
  return button(`sort-${title}`, className.replace(/ (code|dim)/, ""), sort, title, arrow);
}

function describeNarrowing({ tree, allRows, rows, zoom, query }) {
  if (!zoom && !query) return "";
  const conditions = [zoom && `under ${tree.boxNames[tree.labels[zoom]]}`, query && `that match “${query}”`].filter(
    Boolean,
  );
  const total = (shown.scope.diff ? signedSize : size)(totalOf(rows));
  return `Only the rows ${conditions.join(" ")}: ${count(rows.length)} of ${count(allRows.length)}, with ${total}.`;
}

function drawTable(scope, chosen) {
  const { tree, rows } = chosen;
  const columns = tableColumns(scope, chosen);
  const sorted = columns.find(({ title }) => title === state.sort) ?? columns[0];
  sortRows(rows, sorted);
  // An open row stays in sight however far it has sunk.
  const open = new Set(state.open.map((key) => parseInt(key, 36)));
  const listed = rows.filter(
    (row, position) => position < state.rows || (open.size && open.has(rowHash(tree, row.stack))),
  );
  const drawRow = (row) => {
    const key = rowKey(tree, row.stack);
    const cells = columns.map(({ className, cell }) => element("span", className, cell(row)));
    const trend = scope.diff ? (row.value > 0 ? " more" : " less") : "";
    return element("div", "", toggle(key, `row${trend}`, false, cells), isOpen(key) && rowDetails(row, columns));
  };
  const hidden = rows.length - listed.length;
  fill("narrowed", describeNarrowing(chosen));
  fill(
    "columns",
    columns.map((column) => columnHeading(column, sorted)),
  );
  fill("rows", listed.map(drawRow));
  fill(
    "rest",
    !chosen.allRows.length && dim(scope.diff ? "Nothing changed in this view." : "Nothing is live in this view."),
    hidden > 0 &&
      button(
        "more-rows",
        "link",
        () => adjust({ rows: state.rows + MORE_ROWS }),
        `Show ${count(Math.min(hidden, MORE_ROWS))} more of ${count(hidden)}`,
      ),
  );
}

// Zooms to the box of its frame to blame, and opens it.
function goToRow(stack, picks) {
  const tree = treeFor(state.all);
  const nodes = nodesOf(tree, stack);
  const key = rowKey(tree, stack);
  pick({
    ...picks,
    view: data.views[data.stacks.view[stack]].name,
    zoom: boxKey(tree, nodes[blamedAmong(tree, nodes, stack)]),
    open: [...new Set([...state.open, key])],
  });
  $("stacks").scrollIntoView();
  keyed(key)?.focus();
}

function watchTable() {
  $("rows").onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const rows = [...$("rows").querySelectorAll(".row")];
    if (!step || !rows.includes(event.target)) return;
    event.preventDefault();
    rows[rows.indexOf(event.target) + step]?.focus();
  };
}
