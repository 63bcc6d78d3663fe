// Lines of code with a search. The text is all there and never changes, so that it can be selected and copied;
// the browser lays out only the chunks in view. Numbers and marks are drawn behind it, for the rows in view.

const ROW_PIXELS = 18;
const SPARE_ROWS = 20;
const CHUNK_ROWS = 200;

/** Some rows as one block of text, with an element only for each run of styled ones. */
function chunk(rows) {
  const made = element("div", { className: "chunk" });
  made.style.height = `${rows.length * ROW_PIXELS}px`;
  let run = "";
  for (const [index, { text, style }] of rows.entries()) {
    run += `${text.replaceAll("\n", " ")}\n`;
    if (index + 1 < rows.length && rows[index + 1].style === style) continue;
    made.append(style ? element("span", { className: style }, run) : run);
    run = "";
  }
  return made;
}

class Pane {
  /** `pick` hears the index of a row that is clicked, found, or reached by the keys. */
  constructor(card, name, pick) {
    Object.assign(this, { card, pick, rows: [], marked: new Set(), cursor: -1, found: [] });
    this.marks = element("div", { inert: true });
    this.content = element("div", { className: "rows" });
    this.scroller = element("div", { className: "scroll", tabIndex: 0, role: "group", ariaLabel: name }, this.content);
    this.tally = element("output");
    this.query = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search the ${name}`, spellcheck: false });
    card.querySelector("h3").append(this.tally, this.query);
    card.append(this.scroller);

    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    this.content.addEventListener("click", ({ clientY }) => {
      const index = Math.floor((clientY - this.content.getBoundingClientRect().top) / ROW_PIXELS);
      if (getSelection().isCollapsed) this.goTo(index);
    });
    this.scroller.addEventListener("keydown", (event) => this.press(event));
    this.query.addEventListener("input", () => {
      this.search();
      this.goToFound(0);
    });
    this.query.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.goToFound(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") this.scroller.focus();
    });
  }

  /** A row has a `text`, and may have a `number`, a `style` for its text and a `tint` for its edge. */
  show(rows) {
    Object.assign(this, { rows, cursor: -1 });
    this.card.hidden = rows.length === 0;
    const gutter = String(largest(rows, (row) => row.number ?? 0) || "").length + 1;
    const columns = largest(rows, ({ text }) => text.replaceAll("\t", "    ").length);
    this.content.style.setProperty("--gutter", `${gutter}ch`);
    this.content.style.width = `${columns + gutter + 2}ch`;
    this.content.replaceChildren(this.marks);
    for (let first = 0; first < rows.length; first += CHUNK_ROWS) this.content.append(chunk(rows.slice(first, first + CHUNK_ROWS)));
    this.scroller.scrollTo(0, 0);
    this.search();
  }

  /** Scrolls to the first of `indices` if it is to be revealed and none is in view. */
  mark(indices, reveal) {
    this.marked = new Set(indices);
    if (reveal && indices.length > 0) {
      const [first, last] = this.visible();
      const inView = indices.find((index) => index > first && index < last - 1);
      this.cursor = inView ?? indices[0];
      if (inView === undefined) this.scroller.scrollTop = this.cursor * ROW_PIXELS - this.scroller.clientHeight / 3;
    }
    this.draw();
  }

  press(event) {
    if (event.key === "a" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      getSelection().setBaseAndExtent(this.content, 1, this.content, this.content.childNodes.length);
    }
    const [first, last] = this.visible();
    const from = this.cursor >= first && this.cursor < last ? this.cursor : first - 1;
    const next = stepByKey(event, from, this.rows.length, last - first - 2);
    if (next !== null) this.goTo(next);
  }

  goTo(index) {
    if (!this.rows[index]) return;
    const { scroller } = this;
    this.cursor = index;
    scroller.scrollTop = clamp(scroller.scrollTop, (index + 1) * ROW_PIXELS - scroller.clientHeight, index * ROW_PIXELS);
    this.pick(index);
  }

  search() {
    const literal = this.query.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    this.pattern = literal ? new RegExp(`(${literal})`, "i") : null;
    this.found = this.pattern ? indicesOf(this.rows, ({ text }) => this.pattern.test(text)) : [];
    this.tally.value = this.pattern ? counted(this.found.length, "line") : "";
    this.draw();
  }

  /** Goes to the next line that was found (1), the previous (-1) or the first from the cursor on (0), round the ends. */
  goToFound(direction) {
    const { found, scroller } = this;
    if (found.length === 0) return;
    const before = found.filter((index) => index < this.cursor + Math.max(direction, 0)).length;
    const at = (before + Math.min(direction, 0) + found.length) % found.length;
    this.tally.value = `${at + 1} of ${found.length}`;
    this.mark([found[at]], true);
    this.goTo(found[at]);
    const { offsetLeft, offsetWidth } = this.marks.querySelector(".cursor mark");
    const isInFirstView = offsetLeft + offsetWidth < scroller.clientWidth;
    scroller.scrollLeft = isInFirstView ? 0 : offsetLeft - scroller.clientWidth / 3;
  }

  visible() {
    const { scrollTop, clientHeight } = this.scroller;
    return [Math.floor(scrollTop / ROW_PIXELS), Math.ceil((scrollTop + clientHeight) / ROW_PIXELS)];
  }

  draw() {
    const [first, last] = this.visible();
    const start = Math.max(0, first - SPARE_ROWS);
    const rows = this.rows.slice(start, last + SPARE_ROWS).map(({ text, number = "", style = "", tint = "" }, offset) => {
      const index = start + offset;
      // An unseen copy of the text puts each mark behind what was found.
      const parts = (this.pattern ? text.split(this.pattern) : [text]).map((part, at) => (at % 2 ? element("mark", {}, part) : part));
      const row = element("div", { className: `row ${style} ${tint}` }, element("span", { className: "number" }, number), element("span", {}, ...parts));
      row.classList.toggle("marked", this.marked.has(index));
      row.classList.toggle("cursor", index === this.cursor);
      row.style.top = `${index * ROW_PIXELS}px`;
      return row;
    });
    this.marks.replaceChildren(...rows);
  }
}

