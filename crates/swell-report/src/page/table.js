// The table of kernels and other functions, which can be sorted and filtered.

function cell({ key, isText, of }, entry) {
  const value = of(entry);
  if (isText) return element("td", { className: "words", title: value === entry.name ? entry.symbol : value }, value);
  const className = !value ? "zero" : /spills|scratch/.test(key) ? "bad" : "";
  const made = element("td", { className }, value?.toLocaleString("en") ?? "");
  if (key === "occupancy" && value) made.append(element("meter", { max: entry.maxWaves, value, title: `of ${entry.maxWaves}` }));
  return made;
}

class Table {
  /** `pick` hears the function that is chosen. The one with the most VGPRs comes first. */
  constructor(card, filter, { functions, figures }, pick) {
    const hasCompilers = new Set(functions.flatMap((entry) => entry.compiler ?? [])).size > 1;
    const columns = [
      { title: "kernel", isText: true, of: (entry) => entry.name },
      ...figures.map(({ key, title }, index) => ({ key, title, of: (entry) => entry.figures[index] })),
      { title: "limited by", isText: true, of: (entry) => entry.advice ?? "not a kernel" },
      ...(hasCompilers ? [{ title: "made by", isText: true, of: (entry) => entry.compiler ?? "" }] : []),
    ].filter(({ key, of }) => key !== "agprs" || functions.some(of));
    Object.assign(this, { card, columns, functions });
    for (const column of columns) {
      const button = element("button", { onclick: () => this.sortBy(column) }, column.title);
      column.heading = element("th", { className: column.isText ? "words" : "" }, button);
    }
    card.querySelector("thead").append(element("tr", {}, ...columns.map((column) => column.heading)));
    for (const entry of functions) entry.row = element("tr", { entry }, ...columns.map((column) => cell(column, entry)));
    this.list = new List(card.querySelector("tbody"), (row) => pick(row.entry));
    filter.addEventListener("input", () => {
      const wanted = filter.value.toLowerCase();
      for (const { row, name, symbol } of functions) row.hidden = !`${name}\n${symbol}`.toLowerCase().includes(wanted);
      this.list.refresh();
    });
    filter.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && this.list.entry) pick(this.list.entry.entry);
    });
    [this.hungriest] = this.sortBy(columns[1]);
  }

  sortBy(column) {
    const was = column.heading.ariaSort;
    const isAscending = was ? was === "descending" : Boolean(column.isText);
    for (const other of this.columns) other.heading.ariaSort = null;
    column.heading.ariaSort = isAscending ? "ascending" : "descending";
    const compare = column.isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => (a ?? -1) - (b ?? -1);
    const sorted = this.functions.toSorted((a, b) => compare(column.of(a), column.of(b)) * (isAscending ? 1 : -1));
    this.list.show(sorted.map((entry) => entry.row));
    this.card.scrollTop = 0;
    return sorted;
  }

  mark({ row }) {
    this.list.mark(row);
    this.list.refresh();
    row.scrollIntoView({ block: "nearest" });
  }
}

