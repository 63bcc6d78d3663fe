// What all views share: making elements, moving by keys, lists, and the bars between panes.

const $ = (selector) => document.querySelector(selector);
const largest = (items, size) => items.reduce((most, item) => Math.max(most, size(item)), 0);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const span = ([first, end]) => Array.from({ length: end - first }, (_, at) => first + at);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function indicesOf(items, test) {
  const indices = [];
  for (let index = 0; index < items.length; index++) if (test(items[index])) indices.push(index);
  return indices;
}

/** Strings among the children become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const ACROSS = ["ArrowLeft", "ArrowRight"];
const DOWN = ["ArrowUp", "ArrowDown"];

/** Where a key leads from `index` among `count` things. Null for any other key, which keeps its usual meaning. */
function stepByKey(event, index, count, page, [back, on] = DOWN) {
  const steps = { [back]: -1, [on]: 1, PageUp: -page, PageDown: page, Home: -count, End: count };
  if (!(event.key in steps) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || count === 0) return null;
  event.preventDefault();
  return clamp(index + steps[event.key], 0, count - 1);
}

/** The children of a list or a table's body: one stop for Tab, with the arrow keys inside it. */
class List {
  /** `pick` hears the child that is clicked, or has the focus at Enter or Space. */
  constructor(parent, pick) {
    this.parent = parent;
    const childAt = ({ target }) => target.closest("li, tr");
    parent.addEventListener("click", (event) => {
      if (!childAt(event)) return;
      this.enterAt(childAt(event)).focus({ preventScroll: true });
      pick(this.entry);
    });
    parent.addEventListener("keydown", (event) => {
      const shown = this.shown();
      const next = stepByKey(event, shown.indexOf(childAt(event)), shown.length, 5);
      if (next !== null) this.enterAt(shown[next]).focus();
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      pick(childAt(event));
    });
  }

  shown() {
    return [...this.parent.children].filter((child) => !child.hidden);
  }

  show(children) {
    const all = document.createDocumentFragment();
    for (const child of children) all.append(child);
    this.parent.replaceChildren(all);
    this.refresh();
  }

  /** To be called when children are hidden or shown. */
  refresh() {
    const shown = this.shown();
    this.enterAt(shown.includes(this.marked) ? this.marked : shown[0]);
  }

  /** Makes a child the one that Tab reaches. */
  enterAt(child) {
    if (this.entry) this.entry.tabIndex = -1;
    if (child) child.tabIndex = 0;
    return (this.entry = child);
  }

  mark(child) {
    this.marked?.classList.remove("marked");
    this.marked?.removeAttribute("aria-current");
    this.marked = child;
    child?.classList.add("marked");
    child?.setAttribute("aria-current", "true");
  }
}

const MIN_PANE_PIXELS = 60;
const KEY_PIXELS = 24;

/** Puts a bar between each two children of `split`, which a drag or the arrow keys move. */
function addSplitters(split) {
  const isDown = split.classList.contains("down");
  const panes = [...split.children];
  const measure = () => panes.map((pane) => pane.getBoundingClientRect()[isDown ? "height" : "width"]);
  for (let index = 1; index < panes.length; index++) {
    const bar = element("div", { className: "splitter", tabIndex: 0, role: "separator", ariaLabel: "Resize the panes" });
    bar.ariaOrientation = isDown ? "horizontal" : "vertical";
    // Sizes become shares, so the panes still follow the window.
    const move = (sizes, pixels) => {
      const both = sizes[index - 1] + sizes[index];
      const first = clamp(sizes[index - 1] + pixels, MIN_PANE_PIXELS, both - MIN_PANE_PIXELS);
      const moved = sizes.with(index - 1, first).with(index, both - first);
      for (const [at, pane] of panes.entries()) {
        Object.assign(pane.style, { flex: `${moved[at] || both / 2} 1 0`, maxHeight: "none" });
      }
      bar.ariaValueNow = Math.round((100 * first) / both);
    };
    bar.addEventListener("pointerdown", (down) => {
      const [sizes, axis] = [measure(), isDown ? "clientY" : "clientX"];
      down.preventDefault();
      bar.setPointerCapture(down.pointerId);
      bar.onpointermove = (event) => move(sizes, event[axis] - down[axis]);
    });
    bar.addEventListener("lostpointercapture", () => (bar.onpointermove = null));
    bar.addEventListener("keydown", (event) => {
      const direction = (isDown ? DOWN : ACROSS).indexOf(event.key);
      if (direction < 0 || event.altKey) return;
      event.preventDefault();
      move(measure(), direction ? KEY_PIXELS : -KEY_PIXELS);
    });
    panes[index].before(bar);
  }
}

