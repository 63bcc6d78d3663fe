// Tests the report's page in Chromium.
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

const run = (...flags) => execFileSync(swell, [...flags, "--mcpu", "gfx1100"]);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const texts = (page, selector) => page.$$eval(selector, (all) => all.map((it) => it.textContent));
const frame = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

async function click(page, selector, text) {
  const index = (await texts(page, selector)).findIndex((it) => it.includes(text));
  assert.ok(index >= 0, `no ${selector} has ${text}`);
  await page.$$eval(selector, (all, index) => all[index].dispatchEvent(new MouseEvent("click", { bubbles: true })), index);
  await frame(page);
}

/** Opens the page for a file, and fails on any error, dialog or request. */
async function withPage(file, flags, check) {
  run("report", file, "--html", `${file}.html`, ...flags);
  const [page, url, faults] = [await browser.newPage(), pathToFileURL(`${file}.html`).href, []];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() === url || request.url().startsWith("data:") || faults.push(request.url()));
  await page.setViewport({ width: 1440, height: 860 });
  await page.goto(url);
  await frame(page);
  assert.deepEqual(faults, []);
  await page.screenshot({ path: `${file}.png` });
  await check(page);
  assert.deepEqual(faults, []);
  await page.close();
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

test("source, IR, assembly, plot and graph are linked", async () => {
  copyFileSync(new URL("filter.cl", import.meta.url), "filter.cl");
  await withPage("filter.cl", ["--max-vgprs", "40"], async (page) => {
    const marked = async (pane) => (await texts(page, `#${pane} .marked`)).join("\n");
    await click(page, "#findings button", "Divergent branch");
    assert.match(await marked("source"), /if \(/);
    assert.match(await marked("ir"), /br i1/);
    assert.equal((await texts(page, "#graph .marked.divergent")).length, 1);
    await click(page, "#source .row", "return __builtin_fmaf");
    assert.match(await marked("ir"), /llvm\.fma/);
    assert.match(await marked("asm"), /v_(dual_)?fma/);
    await click(page, "#findings button", "Spilled value");
    assert.ok((await texts(page, "#ir .marked.spilled")).length > 0);
    await click(page, "#graph g", "%");
    await click(page, "#asm .row", "global_load");
    assert.match(await marked("ir"), /load/);
    assert.match(await marked("source"), /in\[/);
    const before = await marked("ir");
    await page.click("canvas");
    await frame(page);
    assert.notEqual(await marked("ir"), before);
    assert.match((await texts(page, "#reading"))[0], /^\d+ VGPRs/);
  });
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
    await page.click("tbody tr:not([hidden])");
    await page.$eval("#source .scroll", (pane) => pane.scrollTo(0, 0));
    await frame(page);
    assert.match((await texts(page, "#source .row")).join("\n"), /@"k42"/);
  });
});

test("a kernel of 20,000 instructions takes few elements, and can be scrolled to its end", async () => {
  writeFileSync("long.ll", kernel("long", 20, 20_000));
  await withPage("long.ll", [], async (page) => {
    assert.ok(Number((await texts(page, "td:nth-child(9)"))[0].replace(",", "")) >= 20_000);
    await page.$eval("#asm .scroll", (pane) => pane.scrollTo(0, pane.scrollHeight));
    await frame(page);
    await click(page, "#asm .row", "s_endpgm");
    assert.deepEqual(await texts(page, "#ir .marked"), ["  ret void"]);
    assert.ok((await texts(page, ".row")).length < 300);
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
      for (const name of names) await click(page, "td:first-child", name);
      assert.deepEqual(await texts(page, "h1"), [input]);
      assert.deepEqual([(await texts(page, "script")).length, await texts(page, "img, [onload]")], [2, []]);
      assert.ok((await texts(page, "#asm .row")).length > 0);
    });
  }
});
