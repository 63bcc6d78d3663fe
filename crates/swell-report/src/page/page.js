// Ties the views of the chosen kernel together. A selection is a set of rows of its IR, and the address names the kernel.

const data = JSON.parse($("#data").textContent);
const { files, sites, context } = data.sources;
const figure = (entry, key) => entry.figures[data.figures.findIndex((it) => it.key === key)];
const STEERS = "The compiler added this branch. Lanes parted at an earlier divergent branch, and here the wave runs those that go this way.";

let current;
let sourceRows = new Map();

for (const split of document.querySelectorAll(".split")) addSplitters(split);
const table = new Table($("#kernels"), $("#filter"), data, (entry) => (location.hash = addressOf(entry)));
const panes = {
  source: new Pane($("#source"), "source", (index) => explain(selectLine(index, panes.source))),
  ir: new Pane($("#ir"), "optimized IR", (index) => explain(select([index], panes.ir))),
  asm: new Pane($("#asm"), "assembly", (index) => {
    explain(select([current.asm[index][1]], panes.asm));
    if (!current.ir[current.asm[index][1]]) panes.asm.mark([index], false);
  }),
};
const plot = new Plot($("canvas"), $("#reading"), (point) => {
  findings.mark(null);
  selectPoint(point);
});
const graph = new Graph($("#graph"), (block) => explain(select(span(block.rows), graph)));
const findings = new List($("#findings ul"), (item) => {
  findings.mark(item);
  if (item.note.point != null) return selectPoint(item.note.point);
  reveal(item.note);
  showDetails(item.note.details);
});
const details = new List($("#details ul"), (item) => {
  details.mark(item);
  reveal(item.note);
});

const addressOf = ({ symbol }) => `#${new URLSearchParams({ kernel: symbol })}`;

/** The rows of the source pane for a site, the innermost first. */
const linesOf = (site) => (sites[site] ?? []).map((frame) => sourceRows.get(frame.join())).filter((row) => row >= 0);

function placeOf(site) {
  const [file, line] = sites[site]?.[0] ?? [];
  return line ? `${files[file].name.split("/").at(-1)}:${line}` : "";
}

/** Marks rows of IR and all that belongs to them, and returns them. Every view but `from` scrolls there. */
function select(rows, from, lines) {
  rows = rows.filter((row) => current.ir[row]);
  const chosen = new Set(rows);
  panes.source.mark(lines ?? rows.flatMap((row) => linesOf(current.ir[row][1])), from !== panes.source);
  panes.ir.mark(rows, from !== panes.ir);
  panes.asm.mark(indicesOf(current.asm, ([, row]) => chosen.has(row)), from !== panes.asm);
  graph.mark(chosen, from !== graph);
  plot.mark(chosen);
  return chosen;
}

function selectLine(line, from) {
  const onLine = new Set(indicesOf(sites, (frames) => frames.some((frame) => sourceRows.get(frame.join()) === line)));
  return select(indicesOf(current.ir, ([, site]) => onLine.has(site)), from, [line]);
}

function selectPoint(point) {
  select([current.pressure[point]?.[2]]);
  showLive(point);
}

/** Marks the code of a finding or of a line of its details. */
function reveal({ rows = [], site, asm }) {
  const lines = linesOf(site);
  if (asm) {
    select(span(asm).map((index) => current.asm[index][1]));
    panes.asm.mark(span(asm), true);
  } else if (rows.length > 0) select(rows, null, lines.length > 0 && rows.length === 1 ? lines : undefined);
  else if (lines.length > 0) selectLine(lines[0]);
}

/** Says why a branch among the chosen rows diverges, or else what is live where they need the most registers. */
function explain(chosen) {
  findings.mark(null);
  const ended = current.blocks.filter((block) => chosen.has(block.rows[1] - 1));
  const why = ended.find((block) => block.why)?.why;
  if (why) return showDetails(why);
  if (ended.length === 1 && ended[0].steers) return showDetails({ title: "Why this branch masks lanes", text: STEERS });
  const points = indicesOf(current.pressure, ([, , row]) => chosen.has(row));
  if (points.length > 0) showLive(plot.fullest(points));
  else if (current.ir.length > 0) showDetails({ title: "Details", text: "No machine code is made for this alone." });
}

function showLive(point) {
  if (!current.pressure[point]) return showDetails({ title: "Details" });
  const values = new Map();
  for (const [row, isScalar, dwords, first, end] of current.lives) {
    if (point < first || point >= end) continue;
    const key = `${row} ${isScalar}`;
    if (!values.has(key)) values.set(key, { row, isScalar, dwords: 0 });
    values.get(key).dwords += dwords;
  }
  const sorted = [...values.values()].sort((a, b) => a.isScalar - b.isScalar || b.dwords - a.dwords || a.row - b.row);
  const notes = sorted.map(({ row, isScalar, dwords }) => ({
    kind: isScalar ? "sgpr" : "vgpr",
    text: counted(dwords, isScalar ? "SGPR" : "VGPR"),
    ...(current.ir[row] ? { code: current.ir[row][0].trim(), rows: [row], site: current.ir[row][1] } : { code: "the function's inputs" }),
  }));
  const [vgprs, sgprs] = current.pressure[point];
  showDetails({ title: `Live ${point === current.peak ? "at the peak" : "here"}: ${counted(vgprs, "VGPR")}, ${counted(sgprs, "SGPR")}`, notes });
  plot.point(point);
}

function showDetails({ title, text = "", notes = [] }) {
  $("#details h3").textContent = title;
  $("#details p").textContent = text;
  details.show(notes.map(noteItem));
  $("#details .scroll").scrollTop = 0;
  plot.point(null);
}

function noteItem(note) {
  const { kind, text, code, site, count } = note;
  const item = element("li", { note, className: kind ? `key ${kind}` : "", title: code ?? text });
  if (text) item.append(element("span", { className: "text" }, count > 1 ? `${text} ×${count}` : text));
  if (code) item.append(element("code", {}, code));
  item.append(element("span", { className: "at" }, placeOf(site) || (note.at ?? "")));
  return item;
}

/** The lines near those that gave code or are spoken of, by file. The outermost callers' files come first. */
function sourceOf({ ir, blocks, findings }) {
  const said = [...findings.map((it) => it.details), ...blocks.map((it) => it.why)].flatMap((it) => it?.notes ?? []);
  const used = new Map();
  for (const site of new Set([...ir.map((row) => row[1]), ...[...findings, ...said].map((note) => note.site)])) {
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

function showHeading(entry, warning) {
  const waves = `${figure(entry, "occupancy")} of ${entry.maxWaves} waves${entry.advice ? `, limited by ${entry.advice}` : ""}`;
  const mix = data.kinds.flatMap((kind, index) => (entry.mix[index] ? [`${entry.mix[index]} ${kind}`] : []));
  const facts = [warning, entry.maxWaves && waves, ...mix].filter(Boolean).join(" · ");
  Object.assign($("#chosen b"), { textContent: entry.name, title: entry.symbol });
  Object.assign($("#chosen span"), { textContent: facts, title: facts });
  document.title = `${entry.name} · ${data.title} · swell report`;
}

function choose(entry, warning) {
  current = { ir: [], blocks: [], pressure: [], lives: [], spills: [], ...JSON.parse(entry.views) };
  const { ir, asm, blocks, pressure, peak } = current;
  const spills = new Set(current.spills);
  const style = (text) => (text.startsWith(" ") ? "" : "heading");
  table.mark(entry);
  showHeading(entry, warning);
  $("#overview").hidden = ir.length + current.findings.length === 0;
  $("#pressure").hidden = ir.length === 0;
  panes.source.show(sourceOf(current));
  panes.ir.show(ir.map(([text, , divergent], row) => ({ text, style: style(text), tint: spills.has(row) ? "spilled" : divergent ? "divergent" : "" })));
  panes.asm.show(asm.map(([text]) => ({ text, style: style(text) })));
  $("#findings h3 span").textContent = current.findings.length;
  findings.show(current.findings.map(noteItem));
  graph.show(blocks);
  plot.show(pressure, figure(entry, "vgprs"));
  $("#findings ul").scrollTop = 0;
  selectPoint(peak);
  if (ir.length === 0 && current.findings.length > 0) showDetails(current.findings[0].details);
}

function followAddress() {
  const symbol = new URLSearchParams(location.hash.slice(1)).get("kernel");
  const named = data.functions.find((entry) => entry.symbol === symbol);
  if (symbol === null) history.replaceState(null, "", addressOf(table.hungriest));
  choose(named ?? table.hungriest, symbol !== null && !named && `shown because this report has no ${symbol}`);
}

let lastPane = panes.asm;
for (const pane of Object.values(panes)) pane.card.addEventListener("focusin", () => (lastPane = pane));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  lastPane.query.focus();
  lastPane.query.select();
});

const kernels = data.functions.filter((entry) => entry.maxWaves);
const compilers = new Set(kernels.flatMap((entry) => entry.compiler ?? []));
document.title = `${data.title} · swell report`;
$("#title").textContent = data.title;
$("#summary").textContent = `${counted(kernels.length, "kernel")} for ${data.gpu}${compilers.size === 1 ? `, made by ${[...compilers]}` : ""}`;
$("main").hidden = data.functions.length === 0;
if (data.functions.length > 0) {
  addEventListener("hashchange", followAddress);
  followAddress();
}
