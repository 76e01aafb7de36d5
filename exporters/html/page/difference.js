// The top of a difference's page: its two sides, the change in each view, and the lines that changed most.
const MOST_CHANGED = 3;

const changeCell = (bytes, mark) =>
  element("b", bytes > 0 ? "grew" : bytes < 0 ? "fell" : "dim", bytes ? mark + signedSize(bytes) : "no change");

function changeInViews(scope) {
  const cells = (name, sides) =>
    [name, ...sides.map((bytes) => markOf(name) + size(bytes)), changeCell(sides[1] - sides[0], markOf(name))].map(
      (cell) => element("span", "", cell),
    );
  const views = Object.entries(scope.totals).map(([name, totals]) =>
    marked(
      button(`change-${name}`, "sides", () => pickView(name), cells(name, totals)),
      "aria-pressed",
      name === scope.view,
    ),
  );
  return [
    element(
      "div",
      "sides dim",
      ["", "Before", "After", "Change"].map((title) => element("span", "", title)),
    ),
    element("div", "sides", cells("RSS", data.processes[0].totals)),
    views,
  ];
}

function mostChanged(title, sign, { tree, allRows }) {
  const rows = allRows.filter(({ value }) => Math.sign(value) === sign).sort((a, b) => sign * (b.value - a.value));
  const line = ({ stack, value, flags }) => {
    const show = () => goToRow(stack, { search: "" });
    return button(
      `most-${rowKey(tree, stack)}`,
      "changed",
      show,
      changeCell(value, flags & ESTIMATED ? "~" : ""),
      element("span", "code", stackWords(tree, stack)),
    );
  };
  return [element("h2", "", title), rows.length ? rows.slice(0, MOST_CHANGED).map(line) : dim("Nothing.")];
}

function drawDifference(scope, chosen) {
  fill("sides", "From ", bold(data.difference.before), " to ", bold(data.difference.after));
  fill("changes", changeInViews(scope));
  fill("grew", mostChanged(`Grew most in ${scope.view}`, 1, chosen));
  fill("shrank", mostChanged(`Shrank most in ${scope.view}`, -1, chosen));
}
