// The flame graph, root at the top. Boxes too narrow to be seen are drawn as one.
const BOX_HEIGHT = 20;
const NARROWEST_BOX = 2;
// `cursor` is the key of the box at which the keyboard stands.
const flame = { boxes: [], zoomDepth: 0, cursor: "" };

function addChildBoxes(boxes, parent, scale) {
  const { tree, weights, values } = shown.chosen;
  const wide = [];
  const rest = { node: parent.node, merged: 0, weight: 0, value: 0 };
  for (let node = tree.firstChild[parent.node]; node; node = tree.nextSibling[node]) {
    if (weights[node] * scale >= NARROWEST_BOX) {
      wide.push({ node, weight: weights[node], value: values[node] });
    } else if (weights[node]) {
      rest.merged++;
      rest.weight += weights[node];
      rest.value += values[node];
    }
  }
  wide.sort((a, b) => b.weight - a.weight);
  let left = parent.left;
  for (const box of rest.weight * scale >= 1 ? [...wide, rest] : wide) {
    boxes.push(Object.assign(box, { parent, depth: parent.depth + 1, left, width: box.weight * scale }));
    left += box.width;
  }
}

// Row by row, and each from the left.
function layOutFlame(width) {
  const { tree, weights, values, zoom } = shown.chosen;
  const line = [zoom];
  while (line[0]) line.unshift(tree.boxes[tree.parents[line[0]]]);
  const boxes = [];
  for (const node of line)
    boxes.push({
      node,
      parent: boxes.at(-1),
      depth: boxes.length,
      left: 0,
      width,
      weight: weights[node],
      value: values[node],
    });
  for (let next = boxes.length - 1; next < boxes.length; next++) {
    if (!boxes[next].merged && weights[zoom]) addChildBoxes(boxes, boxes[next], width / weights[zoom]);
  }
  return boxes;
}

function boxName({ node, merged }) {
  const { tree } = shown.chosen;
  return merged ? `[${count(merged)} smaller]` : node ? tree.boxNames[tree.labels[node]] : "all";
}

const boxSize = ({ value }) => (shown.scope.diff ? signedSize : size)(value);
const cursorKey = ({ node, merged }) => boxKey(shown.chosen.tree, node) + (merged ? "+" : "");
const cursorBox = () => flame.boxes.find((box) => cursorKey(box) === flame.cursor) ?? flame.boxes[0];

function boxColour({ node, merged, value }, holders) {
  const { tree, hits } = shown.chosen;
  if (!merged && hits[node]) return "match";
  if (shown.scope.diff) return value > 0 ? "more" : value < 0 ? "less" : `kind${REMARK}`;
  const kind = merged || !node ? REMARK : data.labels[tree.labels[node]][2];
  return holders.has(node) && !merged ? "holder" : `kind${kind}`;
}

function describeBox(box) {
  const hint = shown.scope.view === "objects" ? "Each holder is above what it holds. " : "";
  if (!box) return fill("hover", `${hint}Click a box to zoom. The arrow keys and Enter do the same.`);
  const portion = share(box.weight, shown.chosen.weights[0]);
  fill("hover", `${boxSize(box)} (${portion})  ${boxName(box)}${box.merged ? ", which the table lists" : ""}`);
}

function drawFlame() {
  flame.boxes = layOutFlame($("flame").clientWidth);
  const pen = penFor($("flame"), (flame.boxes.at(-1).depth + 1) * BOX_HEIGHT);
  const letter = pen.measureText("m").width;
  const colours = {};
  const use = (name) => (pen.fillStyle = colours[name] ??= colour(name));
  const { tree, allRows, zoom } = shown.chosen;
  const holders = new Set(
    allRows.filter(({ flags }) => flags & HELD).map(({ stack }) => tree.boxes[nodesOf(tree, stack).at(-1)]),
  );
  flame.zoomDepth = flame.boxes.find(({ node }) => node === zoom).depth;
  for (const box of flame.boxes) {
    const { depth, left, width } = box;
    // The boxes above a zoom are not to scale.
    pen.globalAlpha = depth < flame.zoomDepth ? 0.5 : 1;
    use(boxColour(box, holders));
    pen.fillRect(left, depth * BOX_HEIGHT, width > 3 ? width - 1 : width, BOX_HEIGHT - 1);
    const room = Math.floor((width - 8) / letter);
    if (room < 4) continue;
    let text = `${boxName(box)}  ${boxSize(box)}`;
    if (text.length > room) text = boxName(box);
    if (text.length > room) text = `${text.slice(0, room - 1)}…`;
    use("text");
    pen.fillText(text, left + 4, (depth + 0.5) * BOX_HEIGHT, width - 8);
  }
  $("unzoom").hidden = !zoom;
  drawCursor(pen);
}

function drawCursor(pen) {
  const cursor = $("flame").matches(":focus-visible") && cursorBox();
  if (cursor || !$("flame").matches(":hover")) describeBox(cursor);
  if (!cursor) return;
  pen.strokeStyle = colour("text");
  pen.lineWidth = 2;
  pen.strokeRect(cursor.left + 1, cursor.depth * BOX_HEIGHT + 1, Math.max(1, cursor.width - 3), BOX_HEIGHT - 3);
}

// Scrolls the graph, and not the page, until that row of boxes is in sight.
function revealDepth(depth) {
  const graph = $("graph");
  graph.scrollTop = Math.min(
    depth * BOX_HEIGHT,
    Math.max(graph.scrollTop, (depth + 1) * BOX_HEIGHT - graph.clientHeight),
  );
}

const zoomTo = (node) => pick({ zoom: boxKey(shown.chosen.tree, node) });

function moveCursor(event) {
  const box = cursorBox();
  const level = flame.boxes.filter(({ depth }) => depth === box.depth);
  const moves = {
    ArrowUp: box.parent,
    ArrowDown: flame.boxes.find(({ parent }) => parent === box),
    ArrowLeft: level[level.indexOf(box) - 1],
    ArrowRight: level[level.indexOf(box) + 1],
  };
  if (event.key === "Enter" || event.key === " ") {
    zoomTo(box.node);
  } else if (event.key === "Escape") {
    zoomTo(0);
  } else if (event.key in moves && !event.altKey) {
    flame.cursor = cursorKey(moves[event.key] ?? box);
    drawFlame();
    revealDepth(cursorBox().depth);
  } else {
    return;
  }
  event.preventDefault();
}

function watchFlame() {
  const boxAt = ({ offsetX: x, offsetY: y }) =>
    flame.boxes.find(({ depth, left, width }) => depth === Math.floor(y / BOX_HEIGHT) && x >= left && x < left + width);
  const canvas = $("flame");
  canvas.onclick = (event) => {
    const box = boxAt(event);
    if (!box) return;
    flame.cursor = cursorKey(box);
    zoomTo(box.node);
  };
  canvas.onmousemove = (event) => describeBox(boxAt(event));
  canvas.onmouseleave = () => describeBox(null);
  canvas.onkeydown = moveCursor;
  canvas.onfocus = canvas.onblur = drawFlame;
  $("unzoom").onclick = () => {
    zoomTo(0);
    canvas.focus();
  };
}
