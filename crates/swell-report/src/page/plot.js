// The live registers at each machine instruction, before any is spilled.

const MARGIN = { left: 34, right: 10, top: 10, bottom: 8 };

class Plot {
  /** `pick` hears the index of the point that is clicked, or reached by the keys. */
  constructor(canvas, reading, pick) {
    Object.assign(this, { canvas, points: [], marked: new Set(), allocated: null, cursor: null });
    const under = (event) => this.fullest(this.column(clamp(event.offsetX - MARGIN.left, 0, this.width - 1)));
    canvas.addEventListener("mousemove", (event) => (reading.textContent = this.describe(under(event))));
    canvas.addEventListener("mouseleave", () => (reading.textContent = ""));
    canvas.addEventListener("click", (event) => pick(under(event)));
    canvas.addEventListener("keydown", (event) => {
      const { length } = this.points;
      const from = this.cursor ?? this.points.findIndex((point) => this.marked.has(point[2]));
      const next = stepByKey(event, from, length, Math.ceil(length / 20), ACROSS);
      if (next !== null) pick(next);
    });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /** A point is VGPRs, SGPRs and a row of IR. */
  show(points, allocated) {
    Object.assign(this, { points, allocated, cursor: null });
    Object.assign(this.canvas, { ariaValueMin: 0, ariaValueMax: points.length - 1 });
  }

  mark(rows) {
    this.marked = rows;
    this.drawSoon();
  }

  /** Draws a line through the point whose values are listed. */
  point(index) {
    this.cursor = index;
    Object.assign(this.canvas, { ariaValueNow: index, ariaValueText: this.describe(index) });
    this.drawSoon();
  }

  describe(index) {
    const [vgprs, sgprs] = this.points[index] ?? [];
    return vgprs === undefined ? "" : `${counted(vgprs, "VGPR")} and ${counted(sgprs, "SGPR")} live`;
  }

  get width() {
    return this.canvas.clientWidth - MARGIN.left - MARGIN.right;
  }

  /** The indices of the points that share a column of pixels. */
  column(x, width = this.width) {
    const index = (x) => Math.floor((x * this.points.length) / width);
    return span([index(x), Math.min(Math.max(index(x) + 1, index(x + 1)), this.points.length)]);
  }

  /** The first of some points that has the most VGPRs. */
  fullest(indices) {
    return indices.reduce((best, index) => (this.points[index][0] > this.points[best][0] ? index : best), indices[0]);
  }

  drawSoon() {
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { canvas, points, allocated, width, cursor } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(name);
    const most = Math.max(allocated ?? 0, largest(points, (point) => Math.max(point[0], point[1])));
    const top = Math.ceil((most * 1.1 + 1) / 8) * 8;
    const floor = canvas.clientHeight - MARGIN.bottom;
    const y = (count) => floor - (count / top) * (floor - MARGIN.top);
    const fill = (name, alpha, ...box) => {
      Object.assign(pen, { fillStyle: colour(name), globalAlpha: alpha }).fillRect(...box);
    };
    Object.assign(pen, { font: "10px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    for (const count of [0, top / 2, top]) {
      fill("--sgpr", 0.25, MARGIN.left, Math.round(y(count)), width, 1);
      pen.globalAlpha = 1;
      pen.fillText(count, MARGIN.left - 6, y(count));
    }
    const lines = [new Path2D(), new Path2D()];
    for (let x = 0; x < width; x++) {
      const column = this.column(x, width).map((index) => points[index]);
      const heights = [0, 1].map((bank) => y(largest(column, (point) => point[bank])));
      const isMarked = column.some((point) => this.marked.has(point[2]));
      fill("--vgpr", isMarked ? 0.9 : 0.18, MARGIN.left + x, heights[0], 1, floor - heights[0]);
      lines.forEach((line, bank) => line.lineTo(MARGIN.left + x, heights[bank]));
    }
    Object.assign(pen, { globalAlpha: 1, strokeStyle: colour("--sgpr") }).stroke(lines[1]);
    Object.assign(pen, { lineWidth: 1.5, strokeStyle: colour("--vgpr") }).stroke(lines[0]);
    if (cursor !== null) {
      pen.fillStyle = style.color;
      pen.fillRect(MARGIN.left + Math.floor(((cursor + 0.5) * width) / points.length), MARGIN.top, 1, floor - MARGIN.top);
    }
    if (allocated) {
      for (let x = 0; x < width; x += 7) fill("--bad", 1, MARGIN.left + x, Math.round(y(allocated)), 4, 1);
      pen.fillText(`${allocated} allocated`, MARGIN.left + width, y(allocated) - 6);
    }
  }
}

