// Sums the stacks in scope into rows and boxes, and narrows the rows to the zoom and the search.

// What each stack counts for at a point: nothing, once its process has ended.
function heldAt(point, scope) {
  if (scope.ended) return bytesAt(point < scope.picked.end ? point : data.last);
  const gone = new Set(scope.owners.filter(({ end }) => end <= point).map(({ id }) => id));
  return gone.size
    ? bytesAt(point).map((bytes, stack) => (gone.has(data.stacks.owner[stack]) ? 0 : bytes))
    : bytesAt(point);
}

// Stacks that differ only in folded frames or in their process share a row, so a worker that replaces another is no change.
function sumRows(tree, scope) {
  const { stacks } = data;
  const view = data.views.indexOf(viewNamed(scope.view));
  const owners = new Set(scope.owners.map(({ id }) => id));
  const after = heldAt(scope.to, scope);
  const before = scope.diff ? heldAt(scope.from, scope) : null;
  const rows = new Map();
  for (let stack = 0; stack < after.length; stack++) {
    if (stacks.view[stack] !== view || !owners.has(stacks.owner[stack])) continue;
    const key = stacks.tag[stack] ? `${tree.leaves[stack]} ${stacks.tag[stack]}` : tree.leaves[stack];
    let row = rows.get(key);
    if (!row) rows.set(key, (row = { stack, parts: [], value: 0, live: 0, blocks: 0, allocated: 0, flags: 0 }));
    row.allocated += stacks.allocated[stack];
    if (!after[stack] && !before?.[stack]) continue;
    row.parts.push(stack);
    row.value += after[stack] - (before ? before[stack] : 0);
    row.live += after[stack];
    row.blocks += after[stack] ? stacks.blocks[stack] : 0;
    row.flags |= stacks.flags[stack];
  }
  return {
    rows: [...rows.values()].filter(({ value }) => value),
    valueOf: (stack) => after[stack] - (before ? before[stack] : 0),
  };
}

// In a diff a box's value is its change, and its weight is the size of its rows' changes either way.
function weighBoxes(tree, rows) {
  const [weights, values] = [0, 0].map(() => new Float64Array(tree.parents.length));
  for (const { stack, value } of rows) {
    weights[tree.boxes[tree.leaves[stack]]] += Math.abs(value);
    values[tree.boxes[tree.leaves[stack]]] += value;
  }
  for (let node = weights.length - 1; node > 0; node--) {
    weights[tree.boxes[tree.parents[node]]] += weights[node];
    values[tree.boxes[tree.parents[node]]] += values[node];
  }
  return { weights, values };
}

// For each node, whether it or one above it passes the test.
function nodesUnder(tree, test) {
  const under = new Uint8Array(tree.parents.length);
  for (let node = 1; node < under.length; node++) under[node] = under[tree.parents[node]] || test(node);
  return under;
}

function narrow({ tree, rows: allRows, weights }, picks) {
  const wanted = boxWithKey(tree, picks.zoom);
  const zoom = weights[wanted] ? wanted : 0;
  const query = picks.search.trim().toLowerCase();
  const hits = new Uint8Array(tree.parents.length);
  let rows = [...allRows];
  if (zoom) {
    const within = nodesUnder(tree, (node) => tree.boxes[node] === zoom);
    rows = rows.filter(({ stack }) => within[tree.leaves[stack]]);
  }
  if (query) {
    const matches = data.labels.map(([name, place]) => `${name} ${place}`.toLowerCase().includes(query));
    const found = nodesUnder(tree, (node) => matches[tree.labels[node]]);
    for (let node = 1; node < hits.length; node++) hits[tree.boxes[node]] |= matches[tree.labels[node]];
    rows = rows.filter(
      ({ stack }) => found[tree.leaves[stack]] || data.stacks.tag[stack]?.toLowerCase().includes(query),
    );
  }
  return { zoom, query, hits, rows };
}

// The sums are kept while only the zoom, the search or the table changes.
function select(scope, picks) {
  const key = [scope.picked?.id, scope.view, scope.from, scope.to, scope.diff, picks.all].join();
  if (data.summed?.key !== key) {
    const tree = treeFor(picks.all);
    const summed = sumRows(tree, scope);
    data.summed = { key, tree, ...summed, ...weighBoxes(tree, summed.rows) };
  }
  return { ...data.summed, allRows: data.summed.rows, ...narrow(data.summed, picks) };
}

const weightWith = (rows, flag) =>
  rows.reduce((sum, { flags, value }) => sum + (flags & flag ? Math.abs(value) : 0), 0);
const totalOf = (rows) => rows.reduce((sum, { value }) => sum + value, 0);
