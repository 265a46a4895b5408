import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { type Page, expect } from "@playwright/test";
import { moduleOf, scaling } from "./kernels";
import { assemble, inRoot, input, record, rows, run, test, verdict, visit } from "./support";

const [modules, kernelsInModule] = [50, 100];

/** A compressed fatbin of 5,000 kernels. In the second build every tenth has changed. */
function makeLibrary(name: string, isChanged: boolean): string {
  const symbol = (i: number) => `_ZN7library8module006kernelILi${i}EEEvPfi`;
  const kernels = Array.from({ length: kernelsInModule }, (_, i) =>
    scaling(symbol(i), 14 + (i % 50), isChanged && i % 10 === 3 ? 3 : 2),
  );
  assemble(name, moduleOf(...kernels));
  const cubin = readFileSync(input(`${name}.cubin`), "latin1");
  const fatbins = Array.from({ length: modules }, (_, module) => {
    const renamed = cubin.replaceAll("module00", `module${module + 10}`);
    writeFileSync(input("module.cubin"), renamed, "latin1");
    const image = "--image3=kind=elf,sm=80,file=module.cubin";
    run("fatbinary", "--create=module.fatbin", image, "--compress-all");
    return readFileSync(input("module.fatbin"));
  });
  writeFileSync(input(`${name}.fatbin`), Buffer.concat(fatbins));
  return input(`${name}.fatbin`);
}

/**
 * Opens the files, and scrolls and searches while the table fills in, until it is complete or
 * `seconds` have passed. The times are from the moment at which the page gets the files.
 */
async function watch(page: Page, files: string[], seconds: number) {
  await visit(page);
  const watching = await page.evaluateHandle((limit) => {
    const measure = async () => {
      await new Promise((start) => addEventListener("change", start, { capture: true }));
      const start = performance.now();
      const times = { firstRows: NaN, complete: NaN, longestFrame: 0 };
      for (let last = start, frame = 0; last - start < 1000 * limit && !times.complete; frame++) {
        await new Promise(requestAnimationFrame);
        const now = performance.now();
        times.longestFrame = Math.max(times.longestFrame, now - last);
        last = now;
        if (document.querySelector("a.function .verdict:not(.waiting)"))
          times.firstRows ||= now - start;
        if (!times.firstRows) continue;
        if (document.querySelector(".summary .verdict")) times.complete = now - start;
        document.querySelector(".virtual")!.scrollTop += 40;
        if (frame % 60) continue;
        const search = document.querySelector<HTMLInputElement>("input[type=search]")!;
        search.value = search.value ? "" : "kernel 1";
        search.dispatchEvent(new Event("input"));
      }
      return times;
    };
    return { times: measure() };
  }, seconds);
  await page.locator("input[type=file]").first().setInputFiles(files);
  const { firstRows, complete, longestFrame } = await watching.evaluate(({ times }) => times);
  if (complete) record("complete", complete, "ms");
  else console.log(`    after ${seconds} s: ${await page.locator(".summary").innerText()}`);
  record("first verdicts", firstRows, "ms");
  expect.soft(record("longest frame", longestFrame, "ms")).toBeLessThan(250);
  await page.getByLabel("Search the table").fill("");
  return firstRows;
}

test("two builds of 5,000 kernels have their first rows within 2 s", async ({ page }) => {
  const builds = [makeLibrary("before", false), makeLibrary("after", true)];
  expect(await watch(page, builds, 60)).toBeLessThan(2000);
  await expect(verdict(page)).toHaveText("Changed");
  const verdicts = page.getByRole("group", { name: "Verdicts" }).getByRole("button");
  await expect(verdicts).toHaveText(["Changed 500", "Identical 4,500"]);
});

test("the page stays responsive with two builds of flash-attn, of 1.4 GB each", async ({
  page,
}) => {
  const [library, copy] = [inRoot("build/inputs/flash_attn.so"), input("patched.so")];
  copyFileSync(library, copy);
  try {
    // One bit in an early image, with which an instruction is no longer known.
    const file = await open(copy, "r+");
    const { buffer } = await file.read(Buffer.alloc(64 << 20), 0, 64 << 20, 0);
    const image = buffer.indexOf("\x7fELF", 1, "latin1");
    let at = image;
    while (buffer.readUInt16LE(at) !== 0x7823 || buffer.readUInt16LE(at + 4) === 0) at += 16;
    await file.write(Buffer.of(buffer[at + 4] ^ 1), 0, 1, at + 4);
    await file.close();
    await watch(page, [library, copy], 10);
    await expect(page.locator(".picker small")).toHaveText(Array(2).fill(/^\d+,\d+ functions/));
    await expect(rows(page, "Declined")).toHaveCount(1, { timeout: 90_000 });
  } finally {
    rmSync(copy);
  }
});
