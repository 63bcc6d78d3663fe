// The control flow graph in layers. Edges that skip a layer go round on the right, and back edges on the left.

const NODE = { width: 84, height: 20, gap: 10, step: 38 };
const LANE_PIXELS = 7;
const MAX_LANES = 7;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Gives each node a `layer` and its `x` and `y`, and returns half the width of the widest layer. */
function layOut(nodes) {
  const layers = [];
  for (const node of nodes.toSorted((a, b) => a.order - b.order)) {
    (layers[node.layer] ??= []).push(node);
    for (const next of node.succs.map((index) => nodes[index]).filter((next) => next.order > node.order)) {
      next.layer = Math.max(next.layer, node.layer + 1);
    }
  }
  const pitch = NODE.width + NODE.gap;
  layers.forEach((layer, y) => {
    layer.forEach((node, x) => Object.assign(node, { x: (x - (layer.length - 1) / 2) * pitch, y: y * NODE.step + 20 }));
  });
  return (largest(layers, (layer) => layer.length) * pitch) / 2;
}

/** Gives edges that overlap different lanes, the shorter ones nearer the nodes. */
function assignLanes(edges, layerCount) {
  const taken = new Uint8Array(layerCount + 1);
  for (const edge of edges.toSorted((a, b) => a.last - a.first - (b.last - b.first))) {
    // An edge passes the gaps above these layers.
    const span = edge.isBack ? taken.subarray(edge.first, edge.last + 2) : taken.subarray(edge.first + 1, edge.last + 1);
    edge.lane = Math.min(MAX_LANES, largest(span, (lane) => lane) + 1);
    span.fill(edge.lane);
  }
}

function edgePath({ from, to, lane, isBack }, halfWidth) {
  const arrow = (x, y, dx, dy) => `M${x - dx * 4 - dy * 3} ${y - dy * 4 - dx * 3}L${x} ${y}L${x - dx * 4 + dy * 3} ${y - dy * 4 + dx * 3}`;
  const [below, above] = [from.y + NODE.height / 2, to.y - NODE.height / 2];
  if (!lane) return `M${from.x} ${below}C${from.x} ${above} ${to.x} ${below} ${to.x} ${above}${arrow(to.x, above, 0, 1)}`;
  // They leave and arrive between layers, where they cross no node.
  const side = isBack ? -1 : 1;
  const [start, end] = [from, to].map((node) => node.x + (side * NODE.width) / 3);
  const far = side * (halfWidth + lane * LANE_PIXELS);
  return `M${start} ${below}v5H${far}V${above - 8}H${end}V${above}${arrow(end, above, 0, 1)}`;
}

class Graph {
  /** `pick` hears the block that is clicked, or reached by the keys. */
  constructor(card, pick) {
    Object.assign(this, { card, scroller: card.querySelector(".scroll"), pick, nodes: [], cursor: -1 });
    this.scroller.addEventListener("keydown", (event) => {
      const next = stepByKey(event, this.cursor, this.nodes.length, 5);
      if (next === null) return;
      this.reveal(this.nodes[next]);
      pick(this.nodes[next]);
    });
  }

  show(blocks) {
    this.card.hidden = blocks.length === 0;
    const nodes = (this.nodes = blocks.map((block) => ({ ...block, layer: 0 })));
    const halfWidth = layOut(nodes);
    const edges = nodes.flatMap((from) =>
      [...new Set(from.succs)].map((index) => {
        const to = nodes[index];
        const [first, last] = [Math.min(from.layer, to.layer), Math.max(from.layer, to.layer)];
        return { from, to, first, last, isBack: to.order <= from.order };
      }),
    );
    const layerCount = largest(nodes, (node) => node.layer) + 1;
    assignLanes(edges.filter((edge) => edge.isBack), layerCount);
    assignLanes(edges.filter((edge) => !edge.isBack && edge.last - edge.first > 1), layerCount);
    const half = halfWidth + (largest(edges, (edge) => edge.lane ?? 0) + 1) * LANE_PIXELS;
    const height = layerCount * NODE.step + 4;
    const svg = shape("svg", { width: 2 * half, height, viewBox: `${-half} 0 ${2 * half} ${height}` });
    for (const edge of edges) {
      const style = edge.isBack ? "loop" : edge.from.why ? "divergent" : "";
      svg.append(shape("path", { d: edgePath(edge, halfWidth), class: style }));
    }
    for (const node of nodes) svg.append((node.shape = this.drawNode(node)));
    this.scroller.replaceChildren(svg);
    this.scroller.scrollTo(half - this.scroller.clientWidth / 2, 0);
  }

  drawNode(node) {
    const { label, rows, why, steers, depth, x, y } = node;
    const facts = [`${rows[1] - rows[0] - 1} instructions`, depth && `loop depth ${depth}`, why && "divergent branch", steers && "steers lanes that parted earlier"];
    const group = shape(
      "g",
      { class: why ? "divergent" : steers ? "steers" : depth ? "loop" : "", style: `--depth: ${Math.min(depth, 4)}` },
      shape("title", {}, `%${label}: ${facts.filter(Boolean).join(", ")}`),
      shape("rect", { x: x - NODE.width / 2, y: y - NODE.height / 2, width: NODE.width, height: NODE.height, rx: 5 }),
      shape("text", { x, y: y + 3.5 }, label.length > 12 ? `${label.slice(0, 11)}…` : `%${label}`),
    );
    group.onclick = () => this.pick(node);
    return group;
  }

  mark(rows, reveal) {
    const marked = this.nodes.filter((node) => span(node.rows).some((row) => rows.has(row)));
    for (const node of this.marked ?? []) node.shape.classList.remove("marked");
    for (const node of marked) node.shape.classList.add("marked");
    Object.assign(this, { marked, cursor: this.nodes.indexOf(marked[0]) });
    if (reveal && marked.length > 0) this.reveal(marked[0]);
  }

  /** Scrolls in each direction in which the node is out of view. */
  reveal(node) {
    const { scroller } = this;
    const [box, view] = [node.shape.getBoundingClientRect(), scroller.getBoundingClientRect()];
    const [left, top] = [box.left - view.left, box.top - view.top];
    if (left < 0 || left + box.width > scroller.clientWidth) scroller.scrollLeft += left - (scroller.clientWidth - box.width) / 2;
    if (top < 0 || top + box.height > scroller.clientHeight) scroller.scrollTop += top - scroller.clientHeight / 3;
  }
}

