import { readFileSync, writeFileSync } from "node:fs";
import { type Page, expect } from "@playwright/test";
import { example, inRoot, input, pick, record, rows, tab, test, visit } from "./support";

const library = inRoot("build/inputs/flash_attn.so");

const median = (values: number[]) => values.toSorted((x, y) => x - y)[values.length >> 1];

/** The page's clock at the first frame that has the element. */
const timeOf = (page: Page, selector: string) =>
  page
    .waitForFunction((it) => document.querySelector(it) && performance.now(), selector)
    .then((handle) => handle.jsonValue() as Promise<number>);

/** From the request to the worker until its answer is parsed. */
const lastComparison = (page: Page) =>
  page.evaluate(() => performance.getEntriesByName("compare").at(-1)!.duration);

test("the example is usable within 2 s", async ({ browser, baseURL }) => {
  const times = [];
  for (let run = 0; run < 5; run++) {
    const page = await browser.newPage({ baseURL });
    await page.goto("/", { waitUntil: "commit" });
    times.push(await timeOf(page, ".mix"));
    await page.close();
  }
  record("slowest of five, with empty caches", Math.max(...times), "ms");
  expect(record("median", median(times), "ms")).toBeLessThan(2000);
});

test("the 1.4 GB library is listed, and 10,000 instructions compare in 1 s", async ({ page }) => {
  await visit(page, "#view=code");
  const start = Date.now();
  await page.locator("input[type=file]").first().setInputFiles(library);
  await expect(page.locator(".picker.a")).toContainText("flash_attn.so");
  await expect(page.locator(".files progress")).toHaveCount(0);
  record("listed", Date.now() - start, "ms");
  await rows(page).first().click();

  // Causal attention with dropout, for head sizes 64 and 96.
  await pick(
    page,
    "a",
    "sm_90 ILi64ELi128ELi64ELi4ES3_EELb1ELb1ELb0ELb1ELb0ELb0ELb0ELb1EEE half_t",
  );
  await pick(
    page,
    "b",
    "sm_90 ILi96ELi128ELi64ELi4ES3_EELb1ELb1ELb0ELb0ELb0ELb0ELb0ELb1EEE half_t",
  );
  await expect(page.locator(".picker small")).toContainText(["10,288 instr", "10,368 instr"]);
  await timeOf(page, ".line");
  expect(record("compared", await lastComparison(page), "ms")).toBeLessThan(1000);
});

/** A copy of the example in which the code of that many instructions runs several times over. */
function repeatKernel(instructions: number, times: number, changed: boolean): Buffer {
  const cubin = readFileSync(example("flash-attn.cubin"));
  const [table, count] = [Number(cubin.readBigUInt64LE(40)), cubin.readUInt16LE(60)];
  const header = Array.from({ length: count }, (_, i) => table + 64 * i).find(
    (at) => cubin.readUInt32LE(at + 32) === 16 * instructions,
  )!;
  const offset = cubin.readUInt32LE(header + 24);
  const code = Buffer.from(cubin.subarray(offset, offset + 16 * instructions));
  // Branches are relative. With the closing EXIT and loop made NOPs, each copy runs into the next.
  const nop = Buffer.from(code.subarray(-16));
  const opcodeAt = (at: number) => code.readUInt16LE(at) & 0xfff;
  const [exit, ffmaImmediate, iadd3Immediate] = [0x94d, 0x823, 0x810];
  let end = code.length - 16;
  while (opcodeAt(end) !== exit) end -= 16;
  code.fill(nop, end);
  for (let at = 0; changed && at < end; at += 16)
    if ([ffmaImmediate, iadd3Immediate].includes(opcodeAt(at))) code[at + 4] ^= 1;
  cubin.writeUInt32LE(cubin.length, header + 24);
  cubin.writeUInt32LE(code.length * times, header + 32);
  return Buffer.concat([cubin, ...Array<Buffer>(times).fill(code)]);
}

test("100,000 instructions scroll smoothly", async ({ page }) => {
  const files = ["long.cubin", "long-changed.cubin"].map(input);
  files.forEach((path, index) => writeFileSync(path, repeatKernel(3112, 33, index === 1)));
  await visit(page);
  await page.locator("input[type=file]").first().setInputFiles(files);
  await expect(page.locator(".picker.b")).toContainText("long-changed.cubin");
  await rows(page).first().click();
  const kernel = "ILi64ELi128ELi128ELi4ES3_EELb0ELb0ELb0ELb0ELb1ELb1ELb0ELb0EEE";
  await pick(page, "a", `${kernel} long.cubin`);
  await pick(page, "b", `${kernel} long-changed.cubin`);
  await expect(page.locator(".picker small")).toContainText(["102,696", "102,696"]);
  await tab(page, "Code").click();
  await timeOf(page, ".line");
  record("compared", await lastComparison(page), "ms");

  for (const [pixels, what] of [
    [100, "scrolling"],
    [6000, "dragging the scroll bar"],
  ] as const) {
    const frames = await page.locator(".virtual").evaluate(async (list, step) => {
      const stamps: number[] = [];
      while (stamps.push(await new Promise(requestAnimationFrame)) <= 300) list.scrollTop += step;
      return stamps.slice(1).map((stamp, i) => stamp - stamps[i]);
    }, pixels);
    const rate = (1000 * frames.length) / frames.reduce((sum, time) => sum + time);
    record(`${what}, longest frame`, Math.max(...frames), "ms");
    expect(record(what, rate, "frames/s")).toBeGreaterThan(pixels === 100 ? 55 : 24);
  }
  await expect(page.locator(".line.a").nth(20)).toBeInViewport();
});
