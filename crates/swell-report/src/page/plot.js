// The live registers at each machine instruction, before any is spilled.

const MARGIN = { left: 34, right: 10, top: 10, bottom: 8 };

class Plot {
  /** `pick` hears the row of IR that is clicked. */
  constructor(canvas, reading, pick) {
    Object.assign(this, { canvas, points: [], marked: new Set(), allocated: null });
    canvas.onmousemove = (event) => {
      const point = this.fullest(event.offsetX - MARGIN.left);
      reading.textContent = point ? `${point[0]} VGPRs and ${point[1]} SGPRs live` : "";
    };
    canvas.onmouseleave = () => (reading.textContent = "");
    canvas.onclick = (event) => pick(this.fullest(event.offsetX - MARGIN.left)?.[2]);
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /** A point is VGPRs, SGPRs and a row of IR. */
  show(points, allocated) {
    Object.assign(this, { points, allocated });
  }

  mark(rows) {
    this.marked = rows;
    this.draw();
  }

  get width() {
    return this.canvas.clientWidth - MARGIN.left - MARGIN.right;
  }

  /** The points that share a column of pixels. */
  column(x) {
    const index = (x) => Math.floor((x * this.points.length) / this.width);
    return x < 0 ? [] : this.points.slice(index(x), Math.max(index(x) + 1, index(x + 1)));
  }

  fullest(x) {
    return this.column(x).reduce((best, point) => (best?.[0] >= point[0] ? best : point), null);
  }

  draw() {
    const { canvas, points, allocated } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const colour = (name) => getComputedStyle(canvas).getPropertyValue(name);
    const most = Math.max(allocated ?? 0, largest(points, (point) => Math.max(point[0], point[1])));
    const top = Math.ceil((most * 1.1 + 1) / 8) * 8;
    const floor = canvas.clientHeight - MARGIN.bottom;
    const y = (count) => floor - (count / top) * (floor - MARGIN.top);
    const fill = (name, alpha, ...box) => {
      Object.assign(pen, { fillStyle: colour(name), globalAlpha: alpha }).fillRect(...box);
    };
    Object.assign(pen, { font: "10px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    for (const count of [0, top / 2, top]) {
      fill("--sgpr", 0.25, MARGIN.left, Math.round(y(count)), this.width, 1);
      pen.globalAlpha = 1;
      pen.fillText(count, MARGIN.left - 6, y(count));
    }
    const lines = [new Path2D(), new Path2D()];
    for (let x = 0; x < this.width; x++) {
      const column = this.column(x);
      const heights = [0, 1].map((bank) => y(largest(column, (point) => point[bank])));
      const isMarked = column.some((point) => this.marked.has(point[2]));
      fill("--vgpr", isMarked ? 0.9 : 0.18, MARGIN.left + x, heights[0], 1, floor - heights[0]);
      lines.forEach((line, bank) => line.lineTo(MARGIN.left + x, heights[bank]));
    }
    Object.assign(pen, { globalAlpha: 1, strokeStyle: colour("--sgpr") }).stroke(lines[1]);
    Object.assign(pen, { lineWidth: 1.5, strokeStyle: colour("--vgpr") }).stroke(lines[0]);
    if (allocated) {
      for (let x = 0; x < this.width; x += 7) fill("--bad", 1, MARGIN.left + x, Math.round(y(allocated)), 4, 1);
      pen.fillText(`${allocated} allocated`, MARGIN.left + this.width, y(allocated) - 6);
    }
  }
}

