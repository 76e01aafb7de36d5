// The flame graph, root at the top; boxes narrower than half a pixel are never visited.
const BOX_HEIGHT = 20;
const flame = { zoom: 0, boxes: [] };

function weighFlame(chosen, diff) {
  const { tree } = chosen;
  const [weights, values] = [0, 0].map(() => new Float64Array(tree.parents.length));
  for (const stack of chosen.shown) {
    const box = tree.boxes[tree.leaves[stack]];
    weights[box] += Math.abs(chosen.values[stack]);
    values[box] += chosen.values[stack];
  }
  const hits = new Uint8Array(weights.length);
  for (let node = weights.length - 1; node > 0; node--) {
    const parent = tree.boxes[tree.parents[node]];
    weights[parent] += weights[node];
    values[parent] += values[node];
    hits[tree.boxes[node]] |= chosen.hits[tree.labels[node]];
  }
  if (tree !== flame.tree || !weights[flame.zoom]) flame.zoom = 0;
  Object.assign(flame, { tree, weights, values, hits, diff });
}

function layOutFlame(width) {
  const { tree, weights, zoom } = flame;
  const line = [zoom];
  while (line[0]) line.unshift(tree.boxes[tree.parents[line[0]]]);
  const boxes = line.map((node, depth) => ({ node, depth, left: 0, width }));
  const scale = width / weights[zoom];
  for (let next = boxes.length - 1; next < boxes.length; next++) {
    let { node, depth, left } = boxes[next];
    const children = [];
    for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child]) {
      if (weights[child] * scale >= 0.5) children.push(child);
    }
    for (const child of children.sort((a, b) => weights[b] - weights[a])) {
      boxes.push({ node: child, depth: depth + 1, left, width: weights[child] * scale });
      left += weights[child] * scale;
    }
  }
  return boxes;
}

const boxName = (node) => (node ? boxNames[flame.tree.labels[node]] : "all");
const boxSize = (node) => (flame.diff ? signedSize : size)(flame.values[node]);

function boxColour(node) {
  if (flame.hits[node]) return "match";
  if (flame.diff && flame.values[node]) return flame.values[node] > 0 ? "grew" : "fell";
  return node && !flame.diff ? `kind${data.labels[flame.tree.labels[node]][2]}` : "kind3";
}

function drawFlame() {
  flame.boxes = layOutFlame($("flame").clientWidth);
  const pen = penFor($("flame"), (flame.boxes.at(-1).depth + 1) * BOX_HEIGHT);
  const letter = pen.measureText("m").width;
  const colours = {};
  const use = (name) => (pen.fillStyle = colours[name] ??= colour(name));
  for (const { node, depth, left, width } of flame.boxes) {
    use(boxColour(node));
    pen.fillRect(left, depth * BOX_HEIGHT, width > 3 ? width - 1 : width, BOX_HEIGHT - 1);
    const room = Math.floor((width - 8) / letter);
    if (room < 4) continue;
    let text = `${boxName(node)}  ${boxSize(node)}`;
    if (text.length > room) text = boxName(node);
    if (text.length > room) text = `${text.slice(0, room - 1)}…`;
    use("text");
    pen.fillText(text, left + 4, (depth + 0.5) * BOX_HEIGHT, width - 8);
  }
  $("unzoom").hidden = !flame.zoom;
}

function watchFlame() {
  const boxAt = ({ offsetX: x, offsetY: y }) =>
    flame.boxes.find(({ depth, left, width }) => depth === Math.floor(y / BOX_HEIGHT) && x >= left && x < left + width);
  const zoomTo = (node) => {
    flame.zoom = node;
    drawFlame();
  };
  const describe = (box) => {
    $("hover").textContent = box
      ? `${boxSize(box.node)} (${share(flame.weights[box.node], flame.weights[0])})  ${boxName(box.node)}`
      : "Click a box to zoom, or a row below to see its stack";
  };
  $("flame").onclick = (event) => zoomTo(boxAt(event)?.node ?? flame.zoom);
  $("flame").onmousemove = (event) => describe(boxAt(event));
  $("flame").onmouseleave = () => describe(null);
  $("unzoom").onclick = () => zoomTo(0);
  describe(null);
}
