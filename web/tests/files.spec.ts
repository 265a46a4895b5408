import { readFileSync } from "node:fs";
import { type Page, expect } from "@playwright/test";
import { drop, example, fileAt, input, markup, pick, resass, tab, test, visit } from "./support";

async function compare(page: Page, name: string, a: string, b: string) {
  await drop(page, input(a), input(b));
  await expect(page.locator(".picker.b")).toContainText(b);
  await pick(page, "a", `${name} ${a}`);
  await pick(page, "b", `${name} ${b}`);
}

test("dropped files are compared, and the view has a link", async ({ page }) => {
  await visit(page, "#view=code");
  await compare(page, "affine", "two.cubin", "three.cubin");
  await expect(page.locator(".summary")).toContainText("Changed1 changed");
  await page.keyboard.press("n");
  await expect(page.locator(".line.selected mark")).toHaveText("2, 0");
  await expect(page.locator(".inspector")).toContainText("immediate");

  await page.locator(".line.a", { hasText: "FFMA" }).locator(".register.read").first().click();
  await expect(page.locator(".line.a:has(.traced.written)")).toContainText("LDG");
  await expect(page.getByRole("group", { name: "is used at" }).getByRole("button")).toHaveCount(1);

  await page.getByRole("button", { name: "SSA" }).click();
  await page.getByRole("button", { name: "Control bits" }).click();
  const selected = /\[B.*\]FFMA %\d+, %\d+, %\d+, 1/;
  await expect(page.locator(".line.selected")).toHaveText(selected);
  await expect(page).toHaveURL(/ssa=1&control=1&at=a:/);
  await page.reload();
  await expect(page.getByRole("status")).toContainText("needs two.cubin and three.cubin");
  await drop(page, input("three.cubin"), input("two.cubin"));
  await expect(page.locator(".line.selected")).toHaveText(selected);
});

test("a class is hidden until it is asked for", async ({ page }) => {
  await visit(page, "#view=code");
  await compare(page, "variables", "two.cubin", "spare.cubin");
  await expect(page.locator(".verdict")).toHaveText("No real change");
  await expect(page.getByRole("status")).toHaveText("0 changes");
  await page.getByRole("button", { name: "moved" }).click();
  await expect(page.locator(".line.b.cosmetic")).toContainText("c[0x3][0x10] weight");
});

for (const fatbin of ["zstd.fatbin", "lz4.fatbin"])
  test(`${fatbin} is unpacked`, async ({ page }) => {
    expect(readFileSync(input(fatbin)).length).toBeLessThan(
      readFileSync(input("two.cubin")).length,
    );
    await visit(page);
    await drop(page, input("two.cubin"), input(fatbin));
    await expect(page.locator(".picker.b")).toContainText(fatbin);
    await expect(page.locator(".verdict")).toHaveText("Identical");
  });

test("a bad file gets a message, and the rest stays", async ({ page }) => {
  await visit(page);
  const text = (name: string, contents: string) => ({ name, bytes: Buffer.from(contents) });
  const damaged = fileAt(input("zstd.fatbin"));
  damaged.bytes.fill(0xff, 128, 256);
  await drop(
    page,
    text("notes.txt", "no code"),
    text("empty.so", ""),
    { name: "cut.cubin", bytes: readFileSync(input("two.cubin")).subarray(0, 500) },
    damaged,
    input("two.ptx"),
    text("new.json", '{"format": "resass-receipt", "version": 2}'),
    text("odd.json", '{"format": "resass-receipt", "version": 1, "input": 1}'),
    text("other.csv", "a,b\n1,2"),
  );
  await expect(page.getByRole("alert")).toContainText([
    "notes.txt: not a cubin",
    "empty.so: the file is empty",
    "cut.cubin: truncated or corrupt",
    "zstd.fatbin: corrupt",
    "two.ptx: Declined [no-machine-code]",
    "new.json: it has version 2",
    "odd.json: input is not an object",
    "other.csv: it lacks a study's column",
  ]);
  await expect(page.locator(".picker.b")).toContainText("converted.cubin");

  await drop(page, input("blackwell.cubin"));
  await expect(page.locator("main")).toContainText("Declined [unsupported-architecture]");
  await drop(page, input("two.cubin"), input("three.cubin"));
  await expect(page.locator(".verdict")).toBeVisible();
});

test("markup in a symbol stays text", async ({ page }) => {
  await visit(page);
  await drop(page, { ...fileAt(input("markup.cubin")), name: "<i>.cubin" });
  await expect(page.locator(".picker.a")).toContainText("<i>.cubin");
  await page.locator(".picker.a").click();
  await page.getByRole("searchbox").fill("onerror");
  await expect(page.locator(".candidate code")).toHaveText(markup);
  await page.keyboard.press("Enter");
  await expect(page.locator(".picker.a code")).toHaveText(markup);
  await tab(page, "Code").click();
  await expect(page.locator("img, .picker i")).toHaveCount(0);
  await expect(page).toHaveTitle("resass diff");
});

test("WebAssembly and the native command give the same JSON", async ({ page }) => {
  const expectSame = async (a: string, b: string, ...options: string[]) => {
    const [kernel, kernelB] = await page.locator(".picker code").allTextContents();
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "JSON" }).click();
    const report = readFileSync(await (await download).path(), "utf8");
    const chosen = ["--kernel", kernel, "--kernel-b", kernelB];
    expect(report).toBe(resass("diff", a, b, "--json", ...chosen, ...options));
    return report;
  };

  await visit(page);
  const entry = await page.locator(".picker.b code").textContent();
  const sidecar = JSON.parse(readFileSync(example("converted.cubin.launch.json"), "utf8")) as {
    entries: { symbol: string; dynamic_shared_bytes: number }[];
  };
  const shared = sidecar.entries.find(({ symbol }) => symbol === entry)!.dynamic_shared_bytes;
  const report = await expectSame(
    ...[example("flash-attn.cubin"), example("converted.cubin")],
    `--dynamic-shared-b=${shared}`,
  );
  expect(report).toContain("HGMMA");

  await compare(page, "normalize", "two.cubin", "hopper.cubin");
  await expect(page.locator(".verdict")).toBeVisible();
  await expectSame(input("two.cubin"), input("hopper.cubin"));
});
