// Pairs of items as a graph, laid out by forces. Items keep their places while the pairs stay.
import { svg } from "./dom.js";
import { share, shortened, times } from "./format.js";
import { opening } from "./history.js";

const HEIGHT = 360;
const NODE_HEIGHT = 24;
const GAP = 14;
const LONGEST_LABEL = 22;
const MOST_COVERED = 0.45;
const ROUNDS = 300;
const ruler = document.createElement("canvas").getContext("2d");
let nodes = new Map();
let laidOutFor = "";

function newNode(item, index, width, height) {
  const label = shortened(item, LONGEST_LABEL);
  ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  const angle = index * 0.3;
  const [x, y] = [width * (0.5 + 0.3 * Math.cos(angle)), height * (0.5 + 0.3 * Math.sin(angle))];
  return { item, label, width: ruler.measureText(label).width + 20, x, y };
}

/** The nodes of the strongest pairs, as many as there is room for. */
function chooseNodes(pairs, width, height) {
  const chosen = new Map();
  let room = width * height * MOST_COVERED;
  for (const pair of pairs) {
    const fresh = pair.items.filter((item) => !chosen.has(item))
      .map((item, index) => nodes.get(item) ?? newNode(item, chosen.size + index, width, height));
    for (const node of fresh) room -= (node.width + GAP) * (NODE_HEIGHT + GAP);
    if (room < 0) break;
    for (const node of fresh) chosen.set(node.item, node);
  }
  return chosen;
}

function move(a, b, dx, dy) {
  [a.x, a.y, b.x, b.y] = [a.x + dx, a.y + dy, b.x - dx, b.y - dy];
}

/** Linked nodes attract, all nodes repel, and the middle draws them in. */
function spread(all, links, width, height) {
  const repulsion = 0.035 * Math.min((width * height) / all.length, 20000);
  const pull = (5.5 * repulsion * all.length) / (width * height);
  for (let round = 0; round < ROUNDS; round++) {
    const heat = 1 - round / ROUNDS;
    for (const [a, b] of links) move(a, b, (b.x - a.x) * 0.035 * heat, (b.y - a.y) * 0.06 * heat);
    for (const [index, a] of all.entries()) {
      for (const b of all.slice(index + 1)) {
        const [dx, dy] = [a.x - b.x || 0.1, a.y - b.y || 0.1];
        const push = (heat * repulsion) / (dx * dx + dy * dy + 400);
        move(a, b, dx * push, dy * push);
      }
      a.x += (width / 2 - a.x) * heat * pull * (height / width);
      a.y += (height / 2 - a.y) * heat * pull * (width / height);
    }
  }
}

/** Grow the layout until it fills the frame along one axis, but not a small one out of shape. */
function stretch(all, axis, size, margin) {
  const places = all.map((node) => node[axis]);
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const scale = Math.min((size - 2 * margin) / (high - low || 1), 2);
  for (const node of all) node[axis] = size / 2 + (node[axis] - (low + high) / 2) * scale;
}

/** Move each node in turn to the nearest place where its whole label shows. */
function settle(all, width, height) {
  for (const [index, node] of all.entries()) {
    const settled = all.slice(0, index);
    let best = { x: node.x, y: node.y, distance: Infinity };
    for (let x = node.width / 2 + 1; x < width - node.width / 2; x += 4) {
      for (let y = NODE_HEIGHT; y < height - NODE_HEIGHT / 2; y += 4) {
        const distance = Math.hypot(x - node.x, y - node.y);
        const isClear = (other) =>
          Math.abs(x - other.x) >= (node.width + other.width) / 2 + GAP || Math.abs(y - other.y) >= NODE_HEIGHT + GAP;
        if (distance < best.distance && settled.every(isClear)) best = { x, y, distance };
      }
    }
    [node.x, node.y] = [best.x, best.y];
  }
}

function edge(pair, mostSupport) {
  const [a, b] = pair.items.map((item) => nodes.get(item));
  return svg("line", {
    x1: a.x, y1: a.y, x2: b.x, y2: b.y,
    "stroke-width": 1 + 3.5 * (pair.support / mostSupport),
    "stroke-opacity": Math.min(0.25 + Math.log2(pair.lift) * 0.22, 0.95),
  }, svg("title", {}, `${pair.items.join(" + ")}: ${share(pair.support)}, ${times(pair.lift)} chance`));
}

const pill = (node) =>
  svg("a", { transform: `translate(${node.x} ${node.y})`, href: opening(node.item), "data-key": node.item },
    svg("title", {}, node.item),
    svg("rect", { x: -node.width / 2, y: -NODE_HEIGHT / 2, width: node.width, height: NODE_HEIGHT, rx: NODE_HEIGHT / 2 }),
    svg("text", {}, node.label));

/** The picture, and the pairs that it had room for. */
export function graph(pairs, width, height = HEIGHT) {
  nodes = chooseNodes(pairs, width, height);
  const all = [...nodes.values()];
  const shown = pairs.filter((pair) => pair.items.every((item) => nodes.has(item)));
  const shape = JSON.stringify([width, height, shown.map((pair) => pair.items).sort()]);
  if (shape !== laidOutFor) {
    spread(all, shown.map((pair) => pair.items.map((item) => nodes.get(item))), width, height);
    stretch(all, "x", width, 45);
    stretch(all, "y", height, NODE_HEIGHT + 4);
    settle(all, width, height);
    laidOutFor = shape;
  }
  const mostSupport = Math.max(...shown.map((pair) => pair.support)) || 1;
  const lines = svg("g", {}, shown.map((pair) => edge(pair, mostSupport)));
  return { shown, picture: svg("svg", { width, height, class: "graph" }, lines, all.map(pill)) };
}
