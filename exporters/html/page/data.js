// Reads what page_data.cpp wrote, and selects the stacks that the reader asked for.
const data = JSON.parse($("data").textContent);
const stacks = data.stacks;
const END = data.times.length - 1;
const [ESTIMATED, INCOMPLETE] = [1, 2];
const [PYTHON, LIBRARY] = [1, 2];
const processById = new Map(data.processes.map((process) => [process.id, process]));

// Decoded only once an earlier moment is picked: it is most of a large page.
let past = null;
const moments = new Map();

function bytesAt(point) {
  if (point === END) return stacks.bytes;
  if (moments.has(point)) return moments.get(point);
  past ??= new TextEncoder().encode($("past").textContent);
  const digits = new Uint8Array(128);
  [..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((letter, value) => {
    digits[letter.charCodeAt(0)] = value;
  });
  const COMMA = 44;
  let at = 0;
  const readNumber = () => {
    for (let number = 0, scale = 1; ; scale *= 32) {
      const digit = digits[past[at++]];
      number += (digit & 31) * scale;
      if (digit < 32) return number;
    }
  };
  const bytes = new Float64Array(stacks.bytes.length);
  for (let stack = 0; stack < bytes.length; stack++) {
    for (let next = 0; past[at] !== COMMA; next++) {
      const change = readNumber();
      if (change & 1) next += readNumber();
      if (next > point) break;
      bytes[stack] += Math.floor(change / 4) * (change & 2 ? -1 : 1);
    }
    at = past.indexOf(COMMA, at) + 1;
  }
  moments.set(point, bytes);
  return bytes;
}

// A native function is one box whichever line it calls from; a Python function has a box a line.
const boxNames = data.labels.map(([name, place, kind]) => (kind === PYTHON ? `${name} ${place}` : name));
const trees = {};

function loadTree(id) {
  const tree = JSON.parse($(id).textContent);
  const firstWithName = new Map();
  const names = boxNames.map((name, label) => firstWithName.get(name) ?? (firstWithName.set(name, label), label));
  // A box is known by the first node that falls in it.
  const nodes = tree.parents.length;
  const [boxes, firstChild, nextSibling] = [0, 0, 0].map(() => new Int32Array(nodes));
  const known = new Map();
  for (let node = 1; node < nodes; node++) {
    const parent = boxes[tree.parents[node]];
    const key = parent * names.length + names[tree.labels[node]];
    boxes[node] = known.get(key) ?? node;
    if (boxes[node] !== node) continue;
    known.set(key, node);
    nextSibling[node] = firstChild[parent];
    firstChild[parent] = node;
  }
  return { ...tree, boxes, firstChild, nextSibling };
}

// Innermost first.
function labelsOf(tree, stack) {
  const labels = [];
  for (let node = tree.leaves[stack]; node; node = tree.parents[node]) labels.push(data.labels[tree.labels[node]]);
  return labels;
}

// Stacks of a process that differ only in folded frames are summed into the first of them.
function sumAlike(tree, state) {
  const view = data.views.findIndex(({ name }) => name === state.view);
  const after = bytesAt(state.to);
  const before = state.diff ? bytesAt(state.from) : null;
  const [values, live, blocks, allocated] = [0, 0, 0, 0].map(() => new Float64Array(after.length));
  const flags = new Uint8Array(after.length);
  const firsts = new Map();
  for (let stack = 0; stack < after.length; stack++) {
    if (stacks.view[stack] !== view || (state.process >= 0 && stacks.process[stack] !== state.process)) continue;
    const key = stacks.process[stack] * tree.parents.length + tree.leaves[stack];
    if (!firsts.has(key)) firsts.set(key, stack);
    const first = firsts.get(key);
    values[first] += after[stack] - (before ? before[stack] : 0);
    live[first] += after[stack];
    blocks[first] += stacks.blocks[stack];
    allocated[first] += stacks.allocated[stack];
    flags[first] |= stacks.flags[stack];
  }
  return { firsts: firsts.values(), values, live, blocks, allocated, flags };
}

// In a diff a stack's value is its change, and its weight is the size of that either way.
function select(state) {
  const id = state.all ? "whole" : "brief";
  const tree = (trees[id] ??= loadTree(id));
  const query = state.search.toLowerCase();
  const hits = data.labels.map(([name, place]) => query !== "" && `${name} ${place}`.toLowerCase().includes(query));
  const under = new Uint8Array(tree.parents.length);
  for (let node = 1; query && node < under.length; node++) under[node] = hits[tree.labels[node]] | under[tree.parents[node]];

  const { firsts, ...sums } = sumAlike(tree, state);
  const chosen = { ...sums, tree, hits, shown: [], rows: [], total: 0, weight: 0, matched: 0, incomplete: 0 };
  for (const stack of firsts) {
    const value = sums.values[stack];
    if (value === 0) continue;
    chosen.shown.push(stack);
    chosen.total += value;
    chosen.weight += Math.abs(value);
    if (stacks.flags[stack] & INCOMPLETE) chosen.incomplete += Math.abs(value);
    if (sums.flags[stack] & ESTIMATED) chosen.estimated = true;
    if (query && !under[tree.leaves[stack]]) continue;
    chosen.rows.push(stack);
    chosen.matched += value;
  }
  return chosen;
}
