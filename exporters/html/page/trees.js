// The call trees, whose nodes are merged into the flame graph's boxes, and the names that links give boxes and rows.

// A native function is one box whichever line it calls from; a Python function has a box a line.
const boxNameOf = ([name, place, kind]) => (kind === MANAGED && place ? `${name} ${place}` : name);

// A node's number changes with every snapshot, but the names on its path do not.
function hashPaths({ parents, labels }, texts) {
  const ofLabel = texts.map(hashOf);
  const hashes = new Uint32Array(parents.length);
  for (let node = 1; node < parents.length; node++) {
    const mixed = Math.imul(hashes[parents[node]] ^ ofLabel[labels[node]], 0x9e3779b1);
    hashes[node] = mixed ^ (mixed >>> 15);
  }
  return hashes;
}

function loadTree(id) {
  const tree = JSON.parse(data.read(id));
  const boxNames = data.labels.map(boxNameOf);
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
  const boxHashes = hashPaths(tree, boxNames);
  const lineHashes = hashPaths(
    tree,
    data.labels.map(([name, place]) => `${name} ${place}`),
  );
  return { ...tree, boxNames, boxes, firstChild, nextSibling, boxHashes, lineHashes };
}

function treeFor(allFrames) {
  const id = allFrames ? "whole" : "brief";
  return (data.trees[id] ??= loadTree(id));
}

// Innermost first.
function nodesOf(tree, stack) {
  const nodes = [];
  for (let node = tree.leaves[stack]; node; node = tree.parents[node]) nodes.push(node);
  return nodes;
}

// The position among those nodes of the frame to blame.
const blamedAmong = (tree, nodes, stack) =>
  Math.max(
    0,
    nodes.findIndex((node) => tree.labels[node] === data.stacks.blamed[stack]),
  );

const boxKey = (tree, node) => (node ? tree.boxHashes[node].toString(36) : "");

// The root, if there is no such box.
function boxWithKey(tree, key) {
  return key ? tree.boxes[Math.max(0, tree.boxHashes.indexOf(parseInt(key, 36)))] : 0;
}

function rowHash(tree, stack) {
  const tag = data.stacks.tag[stack];
  return (tree.lineHashes[tree.leaves[stack]] ^ (tag ? hashOf(tag) : 0)) >>> 0;
}

const rowKey = (tree, stack) => rowHash(tree, stack).toString(36);
