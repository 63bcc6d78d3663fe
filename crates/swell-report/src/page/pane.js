// A list of lines, of which only the visible ones are elements.

const ROW_PIXELS = 18;
const SPARE_ROWS = 20;

/** Strings among the children become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const largest = (items, size) => items.reduce((most, item) => Math.max(most, size(item)), 0);

class Pane {
  /** `pick` hears the index of a row that is clicked. */
  constructor(card, pick) {
    this.content = element("div", { className: "rows" });
    this.scroller = element("div", { className: "scroll", tabIndex: 0, onscroll: () => this.draw() }, this.content);
    card.append(this.scroller);
    Object.assign(this, { card, pick, rows: [], marked: new Set() });
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  /** A row has a `text`, and may have a `number` and a `style`. */
  show(rows) {
    this.rows = rows;
    this.card.hidden = rows.length === 0;
    const gutter = largest(rows, (row) => String(row.number ?? "").length) + 1;
    this.content.style.setProperty("--gutter", `${gutter}ch`);
    this.content.style.height = `${rows.length * ROW_PIXELS}px`;
    this.content.style.width = `${largest(rows, (row) => row.text.length) + gutter + 2}ch`;
    this.scroller.scrollTo(0, 0);
    this.mark([], false);
  }

  /** Scrolls to the first of `indices` if it is to be revealed and none is in view. */
  mark(indices, reveal) {
    this.marked = new Set(indices);
    const [first, last] = this.visible();
    if (reveal && indices.length > 0 && !indices.some((index) => index > first && index < last - 1)) {
      this.scroller.scrollTop = indices[0] * ROW_PIXELS - this.scroller.clientHeight / 3;
    }
    this.draw();
  }

  visible() {
    const { scrollTop, clientHeight } = this.scroller;
    return [Math.floor(scrollTop / ROW_PIXELS), Math.ceil((scrollTop + clientHeight) / ROW_PIXELS)];
  }

  draw() {
    const [first, last] = this.visible();
    const start = Math.max(0, first - SPARE_ROWS);
    const rows = this.rows.slice(start, last + SPARE_ROWS).map(({ text, number = "", style = "" }, offset) => {
      const index = start + offset;
      const className = `row ${style} ${this.marked.has(index) ? "marked" : ""}`;
      // Drawing again would undo a selection of text.
      const onclick = () => getSelection().isCollapsed && this.pick(index);
      const row = element("div", { className, onclick }, element("span", { className: "number" }, String(number)), text);
      row.style.top = `${index * ROW_PIXELS}px`;
      return row;
    });
    this.content.replaceChildren(...rows);
  }
}

