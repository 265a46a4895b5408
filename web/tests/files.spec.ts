import { readFileSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { type Page, expect } from "@playwright/test";
import {
  drop,
  expectTable,
  fileAt,
  input,
  markup,
  named,
  rows,
  start,
  tab,
  test,
  verdict,
  visit,
} from "./support";

const text = (name: string, contents: string) => ({ name, bytes: Buffer.from(contents) });

test("compressed fatbins are unpacked, and open files are chosen and closed", async ({ page }) => {
  for (const fatbin of ["zstd.fatbin", "lz4.fatbin"])
    expect(readFileSync(input(fatbin)).length).toBeLessThan(
      readFileSync(input("two.cubin")).length,
    );
  await start(page, ...["zstd.fatbin", "lz4.fatbin", "three.cubin"].map(input));
  const files = page.getByRole("list", { name: "Open files" }).locator("span");
  await expectTable(page, "zstd.fatbin", "lz4.fatbin");
  await expect(files).toHaveText(["zstd.fatbin", "lz4.fatbin", "three.cubin"]);
  await expect(verdict(page)).toHaveText("Identical");
  await page.getByLabel("Build A").selectOption({ label: "three.cubin" });
  await expectTable(page, "three.cubin", "lz4.fatbin");
  await expect(verdict(page)).toHaveText("Changed");

  await page.getByRole("button", { name: "Close lz4.fatbin" }).click();
  await expectTable(page, "three.cubin", "zstd.fatbin");
  await page.getByRole("button", { name: "Close zstd.fatbin" }).click();
  await expect(files).toHaveText(["three.cubin"]);
  await page.getByRole("button", { name: "Close three.cubin" }).click();
  await expect(page.getByText("This is an example")).toBeVisible();
});

test("wheels, tar files and conda packages are builds", async ({ page }) => {
  await start(page, input("two.whl"));
  await expectTable(page, "two.whl", "two.whl");
  for (const name of ["three.tar.gz", "three.tar", "three.conda"]) {
    await drop(page, input(name));
    await expectTable(page, "two.whl", name);
    await expect(page.locator(".picker small")).toHaveText(Array(2).fill("7 functions in 2 files"));
    await expect(rows(page, "Changed").locator(".name")).toHaveText(["affine"]);
  }
  await expect(page.getByRole("alert")).toHaveCount(0);
  await page.getByLabel("Build B").selectOption({ label: "three.tar/pkg/tiles.cubin" });
  await expect(rows(page, "Only in A")).toHaveCount(4);
});

/** Firefox's protocol can't give a page a folder, so its files are made up as Firefox makes them. */
async function chooseFolder(page: Page, name: string) {
  const files = readdirSync(input(name), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [relative(input(""), path), readFileSync(path, "latin1")]);
  await page.locator("input[webkitdirectory]").evaluate((chooser: HTMLInputElement, all) => {
    const transfer = new DataTransfer();
    for (const [path, text] of all) {
      const file = new File(
        [Uint8Array.from(text, (it) => it.charCodeAt(0))],
        path.split("/").at(-1)!,
      );
      transfer.items.add(Object.defineProperty(file, "webkitRelativePath", { value: path }));
    }
    chooser.files = transfer.files;
    chooser.dispatchEvent(new Event("change"));
  }, files);
}

test("folders are builds", async ({ page, browserName }) => {
  await page.goto("/");
  if (browserName === "chromium")
    await page.locator("input[webkitdirectory]").setInputFiles(input("two"));
  else await chooseFolder(page, "two");
  await expectTable(page, "two", "two");
  if (browserName === "chromium") {
    const session = await page.context().newCDPSession(page);
    const data = { items: [], files: [input("three")], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"] as const)
      await session.send("Input.dispatchDragEvent", { type, x: 300, y: 300, data });
  } else await chooseFolder(page, "three");
  await expectTable(page, "two", "three");
  await expect(rows(page)).toHaveCount(7);
  await expect(rows(page, "Changed").locator(".name")).toHaveText(["affine"]);
});

test("a bad file gets a message, which the next replaces, and the rest stays", async ({ page }) => {
  await visit(page);
  const cut = (name: string, size: number) => ({
    name,
    bytes: readFileSync(input(name)).subarray(0, size),
  });
  const damaged = fileAt(input("zstd.fatbin"));
  damaged.bytes.fill(0xff, 128, 256);
  const huge = named("huge.whl", "two.whl");
  for (let at = 0; (at = huge.bytes.indexOf("PK\x01\x02", at + 1)) > 0;)
    huge.bytes.writeUInt32LE(2 ** 31, at + 24);
  const partly = named("partly.tar", "three.tar");
  const members = partly.bytes
    .toString("latin1")
    .replaceAll("\x7fELF\x02\x01\x01\x41", "\x7fELF\x01\x01\x01\x41");
  partly.bytes = Buffer.from(members, "latin1");
  await drop(
    page,
    ...[text("notes.txt", "no code"), text("empty.so", ""), cut("two.cubin", 500), damaged],
    text("new.json", '{"format": "resass-receipt", "version": 2}'),
    text("odd.json", '{"format": "resass-receipt", "version": 1, "input": 1}'),
    text("other.csv", "a,b\n1,2"),
    ...[cut("two.whl", 2000), cut("three.tar.gz", 2000), cut("three.tar", 20000)],
    ...[huge, input("deep.zip"), text("pkg.tar.bz2", "BZh91AY"), partly],
  );
  await expect(page.getByRole("alert")).toContainText([
    "notes.txt: not a cubin",
    "empty.so: the file is empty",
    "two.cubin: truncated or corrupt",
    "zstd.fatbin: corrupt",
    "new.json: it has version 2",
    "odd.json: input is not an object",
    "other.csv: it lacks a study's column",
    ...["two.whl", "three.tar.gz", "three.tar"].map((it) => `${it}: the archive was not opened`),
    "limit of 8 GiB",
    "limit of 2 archives",
    "can't unpack bzip2",
    "partly.tar/pkg/tiles.cubin is left out",
  ]);
  await expect(page.locator(".picker.b")).toContainText("converted.cubin");

  await drop(page, text("more.txt", "no code"));
  await expect(page.getByRole("alert")).toHaveText([/^more.txt/]);
  await drop(page, input("blackwell.cubin"));
  await rows(page, "affine").click();
  await expect(page.getByRole("alert")).toHaveText([/^Declined \[unsupported-architecture\]/]);
});

test("markup in a symbol stays text", async ({ page }) => {
  await start(page, named("<i>.cubin", "markup.cubin"));
  await expectTable(page, "<i>.cubin", "<i>.cubin");
  await rows(page, markup).hover();
  await expect(page.locator(".inspector code")).toHaveText(markup);
  await rows(page, markup).click();
  await page.locator(".picker.a").click();
  await page.getByRole("searchbox").fill("onerror");
  await expect(page.locator(".candidate code")).toHaveText(markup);
  await page.keyboard.press("Enter");
  await tab(page, "Overview").click();
  await expect(page.locator(".names code")).toHaveText([markup, markup]);
  await expect(page.locator("img, .picker i, .files i")).toHaveCount(0);
  await expect(page).toHaveTitle("resass diff");
});
