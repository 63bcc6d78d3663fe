// Tests the report's page in Chromium, by real clicks and keys.
//
//     node test.mjs SWELL FOLDER
//
// FOLDER holds puppeteer-core in node_modules, and gets the inputs, the pages and their screenshots.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

const [swell, folder] = process.argv.slice(2).map((path) => resolve(path));
process.chdir(folder);
const puppeteer = createRequire(`${folder}/`)("puppeteer-core");
// Chromium has no sandbox for root.
const args = process.getuid() === 0 ? ["--no-sandbox"] : [];
const browser = await puppeteer.launch({ executablePath: "/usr/bin/chromium", args, pipe: true });
after(() => browser.close());

const run = (...flags) => execFileSync(swell, flags.includes("--mcpu") ? flags : [...flags, "--mcpu", "gfx1100"], { encoding: "utf8", maxBuffer: 1 << 28 });
const range = (count) => Array.from({ length: count }, (_, index) => index);
const texts = (page, selector) => page.$$eval(selector, (all) => all.map((it) => it.textContent));
const text = async (page, selector) => (await texts(page, selector)).join("\n");
const marked = (page, pane) => text(page, `#${pane} .row.marked > :last-child`);
const box = async (page, selector) => (await page.$(selector)).boundingBox();
const frame = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** Clicks the first element that has some text. */
async function click(page, selector, wanted = "") {
  const index = (await texts(page, selector)).findIndex((it) => it.includes(wanted));
  assert.ok(index >= 0, `no ${selector} has ${wanted}`);
  await (await page.evaluateHandle((selector, index) => document.querySelectorAll(selector)[index], selector, index)).click();
  await frame(page);
}

/** Scrolls a pane to the first line that has some text, and gives the point at which the line starts. */
async function startOfLine(page, pane, wanted) {
  const index = (await texts(page, `#${pane} .chunk`)).join("").split("\n").findIndex((it) => it.includes(wanted));
  assert.ok(index >= 0, `no line of ${pane} has ${wanted}`);
  await page.$eval(`#${pane} .scroll`, (it, top) => it.scrollTo(0, top), index * 18 - 90);
  await frame(page);
  const { x, y } = await box(page, `#${pane} .chunk`);
  return [x + 1, y + index * 18 + 9];
}

async function clickLine(page, pane, wanted) {
  await page.mouse.click(...(await startOfLine(page, pane, wanted)));
  await frame(page);
}

/** Each of `keys` is a name, with any modifier before a `+`. */
async function press(page, ...keys) {
  for (const names of keys.map((key) => key.split("+"))) {
    for (const name of names) await page.keyboard.down(name);
    for (const name of names.toReversed()) await page.keyboard.up(name);
  }
  await frame(page);
}

/** Opens the page for a file, and fails on any error, dialog or request. */
async function withPage(file, flags, check) {
  run("report", file, "--html", `${file}.html`, ...flags);
  const [page, url, faults] = [await browser.newPage(), pathToFileURL(`${file}.html`).href, []];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().split("#")[0] === url || request.url().startsWith("data:") || faults.push(request.url()));
  await page.setViewport({ width: 1440, height: 860 });
  await page.goto(url);
  await frame(page);
  assert.deepEqual(faults, []);
  await page.screenshot({ path: `${file}.png` });
  await check(page).finally(() => page.close());
  assert.deepEqual(faults, []);
}

/** A kernel that keeps `live` values through `steps` multiplications, with a divergent branch after each 50. */
function kernel(name, live, steps) {
  const lines = [`define amdgpu_kernel void @"${name}"(ptr addrspace(1) %p) {`, "%id = call i32 @llvm.amdgcn.workitem.id.x()"];
  lines.push("%mine = getelementptr i32, ptr addrspace(1) %p, i32 %id");
  lines.push(...range(live).map((i) => `%v${i} = load volatile i32, ptr addrspace(1) %mine`));
  for (const i of range(steps).map((i) => i + live)) {
    lines.push(`%v${i} = ${i % 2 ? "mul" : "add"} i32 %v${i - 1}, %v${i - live}`);
    if (i % 50) continue;
    lines.push(`%c${i} = icmp ult i32 %v${i}, 9`, `br i1 %c${i}, label %t${i}, label %e${i}`);
    lines.push(`t${i}:`, `store volatile i32 ${i}, ptr addrspace(1) %mine`, `br label %e${i}`, `e${i}:`);
  }
  lines.push(...range(live).map((i) => `store volatile i32 %v${i + steps}, ptr addrspace(1) %mine`));
  return [...lines, "ret void", "}", ""].join("\n");
}

copyFileSync(new URL("filter.cl", import.meta.url), "filter.cl");
const withFilter = (check) => withPage("filter.cl", ["--max-vgprs", "40"], check);

test("source, IR, assembly, plot and graph are linked", async () => {
  await withFilter(async (page) => {
    await click(page, "#findings li", "Divergent branch");
    assert.match(await marked(page, "source"), /if \(/);
    assert.match(await marked(page, "ir"), /br i1/);
    assert.equal((await texts(page, "#graph .marked.divergent")).length, 1);
    await clickLine(page, "source", "return __builtin_fmaf");
    assert.match(await marked(page, "ir"), /llvm\.fma/);
    assert.match(await marked(page, "asm"), /v_(dual_)?fma/);
    await click(page, "#findings li", "Spilled");
    assert.ok((await texts(page, "#ir .marked.spilled")).length > 0);
    await click(page, "#graph g", "%");
    await clickLine(page, "asm", "global_load");
    assert.match(await marked(page, "ir"), /load/);
    assert.match(await marked(page, "source"), /in\[/);
    const before = await marked(page, "ir");
    await click(page, "canvas");
    assert.notEqual(await marked(page, "ir"), before);
    assert.match(await text(page, "#reading"), /^\d+ VGPRs/);
  });
});

test("a divergent branch says why, as the terminal's report does", async () => {
  const { kernels } = JSON.parse(run("report", "filter.cl", "--max-vgprs", "40", "--json"));
  const [{ cause, chain }] = kernels.recursive_filter.reasons.divergent_branches;
  await withFilter(async (page) => {
    for (const [selector, wanted] of [["#findings li", "Divergent branch"], ["#graph g.divergent", "%"]]) {
      await click(page, "canvas");
      await click(page, selector, wanted);
      assert.ok((await text(page, "#details p")).includes(cause));
      assert.deepEqual(await texts(page, "#details code"), chain.map((value) => value.ir).toReversed());
    }
    await page.screenshot({ path: "why.png" });
    await click(page, "#details li", "workitem.id.x");
    assert.equal((await marked(page, "ir")).trim(), chain.at(-1).ir);
    assert.match(await marked(page, "source"), /workitem_id_x/);
  });
});

test("the graph marks the branches that the terminal lists, and not those that structurizing adds", async () => {
  writeFileSync("sides.cl", `kernel void sides(volatile global int *p) {
    int x = __builtin_amdgcn_workitem_id_x();
    if (x < 9) { p[0] = 1; p[1] = 1; }
    else p[x] = p[2];
    for (int i = 0; i < 99; i++) {
      if (p[x] == i) break;
      if (p[x + 1] == i) return;
    }
    p[3] = 3;
  }`);
  const listed = JSON.parse(run("report", "sides.cl", "--json")).kernels.sides.reasons.divergent_branches;
  await withPage("sides.cl", [], async (page) => {
    await click(page, "td:first-child", "sides");
    assert.ok(listed.length >= 3);
    assert.equal((await texts(page, "#graph g.divergent")).length, listed.length);
    const places = new Set(listed.map(({ place }) => `sides.cl:${place[0].line}`));
    assert.deepEqual(await texts(page, "#findings .divergent .at"), [...places]);
    await click(page, "#graph g.steers");
    assert.match(await text(page, "#details p"), /The compiler added this branch/);
  });
});

test("the address names the kernel, through a reload and Back", async () => {
  await withFilter(async (page) => {
    const shown = async () => (await frame(page), [await text(page, "#chosen b"), await text(page, "tr.marked td:first-child")]);
    await click(page, "td:first-child", "row_sums");
    await click(page, "td:first-child", "scale");
    await page.reload();
    assert.deepEqual(await shown(), ["scale", "scale"]);
    for (const name of ["row_sums", "recursive_filter"]) {
      await page.goBack();
      assert.deepEqual(await shown(), [name, name]);
    }
    await page.goto(page.url().replace(/#.*/, "#kernel=gone%"));
    assert.deepEqual(await shown(), ["recursive_filter", "recursive_filter"]);
    assert.match(await text(page, "#chosen span"), /has no gone%/);
  });
});

test("Tab reaches every control and view in turn, and keys work each", async () => {
  await withFilter(async (page) => {
    const focus = () => page.evaluate(() => {
      const it = document.activeElement;
      return it.role === "separator" ? "|" : `${it.closest("section")?.id ?? "top"} ${it.localName}`;
    });
    const keys = {
      "kernels tr": async () => {
        await press(page, "ArrowDown", "Enter");
        assert.equal(await text(page, "#chosen b"), "row_sums");
        await press(page, "Home", "Space");
        assert.equal(await text(page, "#chosen b"), "recursive_filter");
      },
      "pressure canvas": async () => {
        await press(page, "End");
        assert.match(await marked(page, "asm"), /s_endpgm/);
      },
      "findings li": async () => {
        await press(page, "ArrowDown", "Enter");
        assert.equal(await text(page, "#details h3"), "Spilled values");
      },
      "ir div": async () => {
        await press(page, "End");
        assert.equal(await marked(page, "ir"), "  ret void");
        await press(page, "ArrowUp");
        assert.match(await marked(page, "asm"), /global_store/);
      },
      "graph div": async () => {
        await press(page, "Home", "ArrowDown");
        assert.deepEqual(await texts(page, "#graph g.marked"), [(await texts(page, "#graph g"))[1]]);
      },
    };
    const panes = ["source", "ir", "asm"].flatMap((pane) => [`${pane} input`, `${pane} div`, "|"]);
    const headings = (await texts(page, "th")).map(() => "kernels button");
    const overview = ["pressure canvas", "|", "findings li", "|", "details li"];
    for (const expected of ["top input", ...headings, "kernels tr", "|", ...overview, "|", ...panes, "graph div"]) {
      await press(page, "Tab");
      assert.equal(await focus(), expected);
      await keys[expected]?.();
    }
  });
});

test("any point of the plot lists its live values", async () => {
  await withFilter(async (page) => {
    const [{ x, y, width }, seen] = [await box(page, "canvas"), new Set()];
    for (const share of [0.15, 0.25, 0.5, 0.8, 0.95]) {
      await page.mouse.click(x + share * width, y + 40);
      const [vgprs, sgprs] = (await text(page, "#reading")).match(/\d+/g).map(Number);
      const total = async (bank) => (await texts(page, `#details .${bank} .text`)).reduce((sum, it) => sum + parseInt(it), 0);
      assert.deepEqual([await total("vgpr"), await total("sgpr")], [vgprs, sgprs]);
      seen.add(vgprs);
    }
    assert.ok(seen.size >= 3);
    const [value] = (await texts(page, "#details code")).filter((it) => it.startsWith("%"));
    await click(page, "#details li", value);
    assert.equal((await marked(page, "ir")).trim(), value);
  });
});

test("a search goes through the lines that have its text", async () => {
  await withFilter(async (page) => {
    await clickLine(page, "source", "#define ROWS");
    await press(page, "/");
    await page.keyboard.type("OUT[");
    assert.deepEqual([await text(page, "#source output"), (await marked(page, "source")).trim()], ["1 of 2", "out[x] = weight;"]);
    assert.match(await marked(page, "asm"), /global_store/);
    await press(page, "Enter");
    assert.match(await marked(page, "source"), /out\[row/);
    assert.deepEqual(await texts(page, "#source .cursor mark"), ["out["]);
    await page.screenshot({ path: "search.png" });
    await press(page, "Enter", "Shift+Enter");
    assert.equal(await text(page, "#source output"), "2 of 2");
    await page.keyboard.type("(");
    assert.equal(await text(page, "#source output"), "0 lines");
  });
});

test("panes are resized by a drag and by keys", async () => {
  await withFilter(async (page) => {
    for (const [pane, size, dx, dy] of [["#source", "width", 150, 0], ["#overview", "height", 0, 90], ["#kernels", "height", 0, -50]]) {
      const [before, bar] = [await box(page, pane), await box(page, `${pane} + .splitter`)];
      await page.mouse.move(bar.x + 4, bar.y + 4);
      await page.mouse.down();
      await page.mouse.move(bar.x + 4 + dx, bar.y + 4 + dy, { steps: 3 });
      await page.mouse.up();
      await page.mouse.move(bar.x + 4, bar.y + 4);
      assert.ok(Math.abs((await box(page, pane))[size] - before[size] - dx - dy) < 3, pane);
    }
    const { width } = await box(page, "#ir");
    await page.focus("#ir + .splitter");
    await press(page, "ArrowLeft", "ArrowLeft");
    assert.ok(Math.abs((await box(page, "#ir")).width - width + 48) < 3);
  });
});

test("a wide graph scrolls sideways to the marked block", async () => {
  const cases = range(24).map((i) => `case ${i}: ${range(i % 3 + 1).map((j) => `p[${i + j}] += ${i};`).join(" ")} p[${i}] = p[x + ${i}]; break;`);
  writeFileSync("wide.cl", `kernel void wide(volatile global int *p, int x) {\nswitch (x) {\n${cases.join("\n")}\n}\n}`);
  await withPage("wide.cl", [], async (page) => {
    const lefts = new Set();
    for (const line of ["case 0:", "case 11:", "case 23:"]) {
      await clickLine(page, "source", line);
      const [block, view] = [await box(page, "#graph g.marked"), await box(page, "#graph .scroll")];
      assert.ok(block.x >= view.x - 1 && block.x + block.width <= view.x + view.width + 1, line);
      assert.ok(block.y >= view.y - 1 && block.y + block.height <= view.y + view.height + 1, line);
      lefts.add(await page.$eval("#graph .scroll", (it) => it.scrollLeft));
    }
    assert.ok(lefts.size > 1);
  });
});

test("a matrix loop says what the unit waits for, in a code object's page too", async () => {
  copyFileSync(new URL("../../../test-data/reports/matrix.ll", import.meta.url), "matrix.ll");
  run("build", "matrix.ll", "-o", "matrix.hsaco", "--mcpu", "gfx942");
  for (const input of ["matrix.ll", "matrix.hsaco"]) {
    await withPage(input, ["--mcpu", "gfx942"], async (page) => {
      await click(page, "td:first-child", "starved");
      await click(page, "#findings li", "Matrix unit");
      assert.match(await text(page, "#details p"), /waits for memory \d+%/);
      assert.match(await marked(page, "asm"), /global_load[^]*v_mfma[^]*s_cbranch/);
      await page.screenshot({ path: `${input}.png` });
    });
  }
});

test("100 kernels can be sorted, filtered and chosen", async () => {
  writeFileSync("many.ll", range(100).map((i) => kernel(`k${i}`, 2 + ((i * 37) % 100), 60)).join(""));
  await withPage("many.ll", [], async (page) => {
    const vgprs = async () => (await texts(page, "td:nth-child(2)")).map(Number);
    const descending = await vgprs();
    assert.ok(new Set(descending).size > 50);
    assert.deepEqual(descending, descending.toSorted((a, b) => b - a));
    await click(page, "th button", "VGPRs");
    assert.deepEqual(await vgprs(), descending.toReversed());
    await click(page, "th button", "kernel");
    assert.deepEqual(await texts(page, "td:first-child"), range(100).map((i) => `k${i}`));
    await page.type("#filter", "k42");
    assert.deepEqual(await texts(page, "tr:not([hidden]) td:first-child"), ["k42"]);
    await click(page, "tbody tr:not([hidden])");
    assert.match(await text(page, "#source .chunk"), /@"k42"/);
  });
});

test("a kernel of 20,000 instructions lists all its findings, takes few elements, and can be copied", async () => {
  writeFileSync("long.ll", kernel("long", 20, 20_000));
  await withPage("long.ll", [], async (page) => {
    assert.ok(Number((await texts(page, "td:nth-child(9)"))[0].replace(",", "")) >= 20_000);
    assert.equal((await texts(page, "#findings .divergent")).length, 400);
    await click(page, "#findings li");
    await press(page, "End", "Enter");
    assert.match(await marked(page, "source"), /br i1 %c20000,/);
    await clickLine(page, "asm", "s_endpgm");
    assert.equal(await marked(page, "ir"), "  ret void");
    assert.ok((await texts(page, ".row")).length < 300);

    const [x, y] = await startOfLine(page, "source", "%v30 = ");
    await page.mouse.move(x, y);
    await page.mouse.down();
    await page.mouse.move(x, y + 50);
    await page.mouse.move(...(await startOfLine(page, "source", "%v1000 = ")));
    await page.mouse.up();
    await page.mouse.wheel({ deltaY: 50_000 });
    await frame(page);
    await press(page, "Control+c");
    await page.$eval("header", (it) => it.append(document.createElement("textarea")));
    await page.click("textarea");
    await press(page, "Control+v");
    const whole = kernel("long", 20, 20_000);
    const pasted = await page.$eval("textarea", (it) => it.value);
    assert.equal(pasted.trimEnd(), whole.slice(whole.indexOf("%v30 = "), whole.indexOf("\n%v1000 = ")));
  });
});

test("hostile names and source stay text, in a code object's page too", async () => {
  const names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "__proto__", "'><svg onload=alert(2)>&amp;{data}"];
  const hostile = (name) => kernel(name, 2, 60).replaceAll(/%t50|t50(?=:)/g, (it) => it.replace("t50", `"${name}"`));
  const file = "<img src=x onerror=alert(3)>.ll";
  writeFileSync(file, names.map((name) => hostile(name).replace("\n", ` ; ${name}\n`)).join(""));
  run("build", file, "-o", "hostile.hsaco");
  for (const input of [file, "hostile.hsaco"]) {
    await withPage(input, [], async (page) => {
      assert.deepEqual((await texts(page, "td:first-child")).sort(), names.toSorted());
      for (const name of names) {
        await click(page, "td:first-child", name);
        await page.reload();
        assert.equal(await text(page, "#chosen b"), name);
      }
      assert.deepEqual(await texts(page, "h1"), [input]);
      assert.deepEqual([(await texts(page, "script")).length, await texts(page, "img, [onload]")], [2, []]);
      assert.ok((await texts(page, "#asm .chunk")).length > 0);
    });
  }
});
