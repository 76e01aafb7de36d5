// The sortable table of stacks, which makes only the rows in sight.
const ROW_HEIGHT = 26;
const ROWS_IN_SIGHT = 15;
const table = { column: 0, descending: true };

function tableColumns(chosen, state) {
  const { tree, values, live, blocks, allocated, weight } = chosen;
  const sized = (title, list, format = size) => ({
    title,
    key: (stack) => list[stack],
    cell: (stack) => (chosen.flags[stack] & ESTIMATED ? "~" : "") + format(list[stack]),
  });
  const portion = (stack) => Math.abs(values[stack]);
  const shares = { title: "Share", key: portion, cell: (stack) => share(portion(stack), weight) };
  const observedBlocks = (stack) => data.evidence[stack]?.[0] ?? 0;
  const observed = { title: "Observed", key: observedBlocks, cell: (stack) => count(observedBlocks(stack)) };
  // Counts are kept only for the last moment.
  const atEnd = (column) => (state.to === END ? column : { ...column, key: () => 0, cell: () => "-" });
  return [
    state.diff ? sized("Change", values, signedSize) : sized("Live", values),
    state.diff ? sized("Live", live) : shares,
    atEnd(sized("Blocks", blocks, count)),
    state.view === "inferred" ? observed : atEnd(sized("Allocated", allocated)),
    { title: "Stack", key: (stack) => boxNames[tree.labels[tree.leaves[stack]]], cell: (stack) => stackCell(tree, stack) },
  ];
}

function stackCell(tree, stack) {
  const labels = labelsOf(tree, stack).slice(0, 8);
  // The mark is a stack's outermost frame, which may be out of sight.
  const marked = stacks.flags[stack] & INCOMPLETE && labels.at(-1)[0] !== "[incomplete]";
  const own = Math.max(0, labels.findIndex((label) => label[2] < LIBRARY));
  const cell = element("span", "code", marked ? "[incomplete] " : "");
  labels.forEach(([name, place], index) => {
    if (index) cell.append(element("span", "dim", " ‹ "));
    cell.append(index === own ? element("b", "", name.startsWith(place) ? name : `${name} ${place}`) : element("span", index > own ? "dim" : "", name));
  });
  return cell;
}

function openStack(stack) {
  const heading = element("b", "", `${processById.get(stacks.process[stack]).name}, innermost first`);
  if (data.evidence[stack]) heading.append(element("span", "dim", ` · ${data.evidence[stack][1]}`));
  $("stack").replaceChildren(heading, ...labelsOf(table.chosen.tree, stack).map(frameLine));
  $("stack").scrollIntoView({ block: "nearest" });
}

function drawRows() {
  const first = Math.floor($("table").scrollTop / ROW_HEIGHT);
  const rows = table.chosen.rows.slice(first, first + ROWS_IN_SIGHT).map((stack, index) => {
    const row = element("div", "row", ...table.columns.map(({ cell }) => element("span", "", cell(stack))));
    row.style.top = `${(first + index) * ROW_HEIGHT}px`;
    row.onclick = () => openStack(stack);
    return row;
  });
  $("rows").replaceChildren(...rows);
}

function sortTable() {
  const { key } = table.columns[table.column];
  const order = table.descending ? -1 : 1;
  table.chosen.rows.sort((a, b) => (key(a) < key(b) ? -order : key(a) > key(b) ? order : a - b));
  const headings = table.columns.map(({ title }, column) => {
    const button = element("button", "", title, column !== table.column ? "" : table.descending ? " ↓" : " ↑");
    button.onclick = () => {
      table.descending = column === table.column ? !table.descending : title !== "Stack";
      table.column = column;
      sortTable();
    };
    return button;
  });
  $("columns").replaceChildren(...headings);
  $("rows").style.height = `${table.chosen.rows.length * ROW_HEIGHT}px`;
  $("table").scrollTop = 0;
  drawRows();
}

function drawTable(chosen, state) {
  Object.assign(table, { chosen, columns: tableColumns(chosen, state) });
  $("stack").replaceChildren();
  sortTable();
}
