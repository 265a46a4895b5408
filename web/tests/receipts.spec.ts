import { expect } from "@playwright/test";
import type { Receipt } from "../src/files/published";
import {
  drop,
  example,
  expectTable,
  fileAt,
  input,
  pick,
  rows,
  start,
  tab,
  test,
  verdict,
} from "./support";

const [original, output, sidecar, receipt] = [
  "flash-attn.cubin",
  ...["converted.cubin", "converted.cubin.launch.json", "converted.cubin.receipt.json"],
].map((name) => example(name));

const altered = (path: string) => {
  const { name, bytes } = fileAt(path);
  return { name, bytes: Buffer.concat([bytes, Buffer.alloc(1)]) };
};

for (const [role, wrong, files] of [
  ["output", "converted.cubin", () => [original, altered(output)]],
  ["original", "flash-attn.cubin", () => [altered(original), output]],
  ["original", "two.cubin", () => [input("two.cubin"), output]],
  ["output", "two.cubin", () => [original, input("two.cubin")]],
] as const)
  test(`a receipt beside ${wrong} as the wrong ${role} gets no tick for it`, async ({ page }) => {
    await start(page, ...files(), sidecar, receipt);
    await expect(page.locator(".message")).toContainText(`no open file is its ${role}`);
    await expect(page.locator(".files .failed")).toContainText(role);
    const converted = (JSON.parse(fileAt(receipt).bytes.toString()) as Receipt).input.symbol;
    await rows(page).first().click();
    await pick(page, "a", wrong === "two.cubin" && role === "original" ? "affine" : converted);
    await pick(
      page,
      "b",
      wrong === "two.cubin" && role === "output" ? "affine" : "converted.cubin",
    );
    await tab(page, "Conversion").click();
    await expect(page.getByRole("alert")).toContainText(`${wrong} is not the ${role}`);
    await expect(page.locator(".checks .failed")).toContainText([`${role}: ${wrong}`]);
    await expect(page.getByRole("button", { name: "tile.contract" }).first()).toBeDisabled();
  });

test("a conversion's files open on it, and dropping a receipt keeps the view", async ({ page }) => {
  await start(page, original, output, sidecar, receipt);
  await expect(page.locator(".files .passed")).toHaveText("fits");
  await tab(page, "Conversion").click();
  await expect(page.locator(".checks .passed")).toHaveCount(3);
  await page.getByRole("button", { name: "Close converted.cubin.receipt.json" }).click();
  await expect(page.locator("main")).toContainText("No open receipt");

  await tab(page, "Code").click();
  await page.keyboard.press("j");
  await expect(page).toHaveURL(/at=a:0000/);
  const url = page.url();
  await drop(page, receipt);
  await expect(page.locator(".inspector")).toContainText("Witnesses in B");
  expect(page.url()).toBe(url);

  await drop(page, input("two.cubin"), input("three.cubin"));
  await expectTable(page, "two.cubin", "three.cubin");
  await drop(page, receipt);
  await expect(page.locator(".message")).toContainText("fits flash-attn.cubin and converted.cubin");
  await expectTable(page, "two.cubin", "three.cubin");
  await page.getByRole("button", { name: "Compare them" }).click();
  await expect(page.locator(".picker.a")).toContainText("flash_fwd_kernel");
  await expect(verdict(page)).toBeVisible();
});
