// The table of kernels, and the views of the chosen one. A selection is a set of rows of its IR.

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const { files, sites, context } = data.sources;
const figureIndex = (key) => data.figures.findIndex((figure) => figure.key === key);
const indicesOf = (items, test) => items.flatMap((item, index) => (test(item, index) ? [index] : []));
const MAX_FINDINGS = 300;

let current;
let sourceRows = new Map();

const panes = {
  source: new Pane($("#source"), (index) => selectLine(index)),
  ir: new Pane($("#ir"), (index) => select([index], panes.ir)),
  asm: new Pane($("#asm"), (index) => select([current.asm[index][1]], panes.asm)),
};
const plot = new Plot($("canvas"), $("#reading"), (row) => select([row]));
const graph = new Graph($("#graph"), ({ rows: [first, end] }) => {
  select(Array.from({ length: end - first }, (_, at) => first + at), graph);
});

/** The rows of the source pane for a site, the innermost first. */
const linesOf = (site) => (sites[site] ?? []).map((frame) => sourceRows.get(frame.join())).filter((row) => row >= 0);

/** Marks rows of IR and all that belongs to them. Every view but `from` scrolls there. */
function select(rows, from, lines) {
  rows = rows.filter((row) => current.ir?.[row]);
  const chosen = new Set(rows);
  panes.source.mark(lines ?? rows.flatMap((row) => linesOf(current.ir[row][1])), from !== panes.source);
  panes.ir.mark(rows, from !== panes.ir);
  panes.asm.mark(indicesOf(current.asm, ([, row]) => chosen.has(row)), from !== panes.asm);
  graph.mark(chosen, from !== graph);
  plot.mark(chosen);
}

function selectLine(line, from = panes.source) {
  select(indicesOf(current.ir, ([, site]) => linesOf(site).includes(line)), from, [line]);
}

/** The lines near those that gave code, by file. The outermost callers' files come first. */
function sourceOf(ir, notes) {
  const used = new Map();
  for (const site of new Set([...ir.map((row) => row[1]), ...notes.map((note) => note.site)])) {
    for (const [file, line] of (sites[site] ?? []).toReversed()) used.set(file, (used.get(file) ?? new Set()).add(line));
  }
  const rows = [];
  sourceRows = new Map();
  for (const [file, lines] of used) {
    const { name, lines: texts } = files[file];
    rows.push({ text: name, style: "heading" });
    let next = 1;
    for (const line of [...lines].sort((a, b) => a - b)) {
      if (next > 1 && line - context > next) rows.push({ text: "⋯", style: "idle" });
      for (next = Math.max(next, line - context); next <= line + context && next in texts; next++) {
        sourceRows.set(`${file},${next}`, rows.length);
        rows.push({ text: texts[next], number: next, style: lines.has(next) ? "" : "idle" });
      }
    }
  }
  return rows;
}

function showFindings({ ir, pressure, peak, live, spills, blocks, notes }) {
  const findings = new Map();
  const add = (style, text, site, rows) => {
    const [file, line] = sites[site]?.[0] ?? [];
    const at = line ? `${files[file].name.split("/").at(-1)}:${line}` : "";
    if (!findings.has(text + at)) findings.set(text + at, { style, text, at, site, rows: [] });
    findings.get(text + at).rows.push(...rows);
  };
  const [vgprs, , row] = pressure[peak] ?? [];
  if (ir[row]) add("vgpr", `Pressure peaks with ${vgprs} VGPRs`, ir[row][1], [row]);
  if (live.length > 0) add("vgpr", "Values that are live at the peak", null, live);
  for (const row of spills) add("spilled", "Spilled value", ir[row][1], [row]);
  for (const { kind, site, text } of notes) add(kind === "loop" ? "loop" : "sgpr", kind === "loop" ? `Loop ${text}` : text, site, []);
  for (const { rows } of blocks.filter((block) => block.divergent)) add("divergent", "Divergent branch", ir[rows[1] - 1][1], [rows[1] - 1]);
  const items = [...findings.values()].slice(0, MAX_FINDINGS).map(({ style, text, at, site, rows }) => {
    const onclick = () => (rows.length > 0 ? select(rows) : selectLine(linesOf(site)[0], null));
    const label = rows.length > 1 ? `${text} ×${rows.length}` : text;
    return element("li", {}, element("button", { className: `key ${style}`, title: label, onclick }, label, element("span", { className: "at" }, at)));
  });
  if (findings.size > MAX_FINDINGS) items.push(element("li", {}, element("span", { className: "at" }, `and ${findings.size - MAX_FINDINGS} more`)));
  $("#findings ul").replaceChildren(...items);
}

function choose(chosen) {
  current?.row.classList.remove("marked");
  current = chosen;
  chosen.row.classList.add("marked");
  const { ir = [], asm, blocks = [], pressure = [], notes = [], peak, mix } = chosen;
  const spills = new Set(chosen.spills);
  const style = (text, other) => (text.startsWith(" ") ? other : "heading");
  $("#overview").hidden = ir.length === 0;
  $("#chosen").textContent = $("#chosen").title = data.kinds.flatMap((kind, index) => (mix[index] ? [`${mix[index]} ${kind}`] : [])).join(" · ");
  panes.source.show(sourceOf(ir, notes));
  panes.ir.show(ir.map(([text, , divergent], row) => ({ text, style: style(text, spills.has(row) ? "spilled" : divergent ? "divergent" : "") })));
  panes.asm.show(asm.map(([text]) => ({ text, style: style(text, "") })));
  graph.show(blocks);
  plot.show(pressure, chosen.figures[figureIndex("vgprs")]);
  if (ir.length > 0) showFindings(chosen);
  select([pressure[peak]?.[2]]);
}

const columns = [
  { title: "kernel", isText: true, of: (entry) => entry.name },
  ...data.figures.map(({ key, title }, index) => ({ key, title, of: (entry) => entry.figures[index] })),
  { title: "limited by", isText: true, of: (entry) => entry.advice ?? "not a kernel" },
].filter(({ key, of }) => key !== "agprs" || data.functions.some(of));

function cell({ key, isText, of }, entry) {
  const value = of(entry);
  if (isText) return element("td", { className: "words", title: value === entry.name ? entry.symbol : value }, value);
  const className = !value ? "zero" : /spills|scratch/.test(key) ? "bad" : "";
  const made = element("td", { className }, value?.toLocaleString("en") ?? "");
  if (key === "occupancy" && value) made.append(element("meter", { max: entry.maxWaves, value, title: `of ${entry.maxWaves}` }));
  return made;
}

function sortBy(column, heading) {
  const was = heading.getAttribute("aria-sort");
  const isAscending = was ? was === "descending" : Boolean(column.isText);
  for (const other of document.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  const compare = column.isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => (a ?? -1) - (b ?? -1);
  const sorted = data.functions.toSorted((a, b) => compare(column.of(a), column.of(b)) * (isAscending ? 1 : -1));
  for (const entry of sorted) $("tbody").append(entry.row);
  $("#kernels").scrollTop = 0;
  return sorted;
}

for (const column of columns) {
  const button = element("button", { onclick: () => sortBy(column, column.heading) }, column.title);
  column.heading = element("th", { className: column.isText ? "words" : "" }, button);
}
$("thead").append(element("tr", {}, ...columns.map((column) => column.heading)));
for (const entry of data.functions) {
  const onkeydown = (event) => event.key === "Enter" && choose(entry);
  entry.row = element("tr", { tabIndex: 0, onclick: () => choose(entry), onkeydown }, ...columns.map((column) => cell(column, entry)));
}
$("#filter").oninput = ({ target }) => {
  for (const { row, name, symbol } of data.functions) row.hidden = !`${name}\n${symbol}`.toLowerCase().includes(target.value.toLowerCase());
};
const kernelCount = data.functions.filter((entry) => entry.maxWaves).length;
document.title = `${data.title} · swell report`;
$("#title").textContent = data.title;
$("#summary").textContent = `${kernelCount} kernel${kernelCount === 1 ? "" : "s"} for ${data.gpu}`;
const [hungriest] = sortBy(columns[1], columns[1].heading);
if (hungriest) choose(hungriest);
else $("main").hidden = $("#overview").hidden = true;
