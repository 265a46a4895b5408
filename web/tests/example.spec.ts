import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { drop, example, resass, savedReport, tab, test, visit } from "./support";

test("it opens on FlashAttention-2 beside its conversion", async ({ page }) => {
  await visit(page);
  await expect(page.locator(".picker.a")).toContainText("flash::flash_fwd_kernel<");
  await expect(page.locator(".picker.b")).toContainText("converted.cubin");
  await expect(page.getByText("This is an example")).toBeVisible();
  await expect(page.getByText("no proof of equivalence")).toBeVisible();
  const [original, converted] = [0, 1].map((side) => page.locator(".mix").nth(side));
  await expect(original.getByRole("row", { name: /^loop/ }).locator(".tensor")).toHaveText("256");
  await expect(converted).toContainText("producer");
  await expect(converted).toContainText("math");
  await expect(page.locator(".stages").first()).toContainText("HMMA");
  await expect(page.locator(".stages", { hasText: "UTMALDG" }).first()).toBeVisible();

  const report = await savedReport(page);
  const command = /resass (diff .*--json)/.exec(await page.locator(".message").innerText())![1];
  expect(report).toContain("HGMMA");
  expect(report).toBe(
    resass(...command.split(" ").map((it) => (/cubin$/.test(it) ? example(it) : it))),
  );

  await tab(page, "Conversion").click();
  await expect(page.locator("pre")).toContainText("rowmax");
  await expect(page.locator(".checks .passed")).toHaveCount(3);
  await expect(page.getByText("block-size", { exact: true })).toBeVisible();

  await tab(page, "Graph").click();
  await expect(page.locator(".card").first().locator(".loop")).toHaveCount(1);
  await page
    .locator(".card")
    .last()
    .locator(".block", { hasText: /^[^]*differ0000/ })
    .click();
  await expect(page.locator(".line.b.selected .address")).toHaveText("0000");
});

test("an instruction lights up its witnesses, in both directions", async ({ page }) => {
  await visit(page, "#view=conversion");
  await page.getByRole("button", { name: "tile.contract" }).first().click();
  await expect(page.locator(".line.a.selected")).toContainText("HMMA");
  const product = page.locator(".line.b.lit", { hasText: "HGMMA" }).first();
  await expect(product).toBeInViewport();
  await product.locator(".address").click();
  await expect(page.locator(".line.a.lit").first()).toContainText("HMMA");
  await expect(page.locator(".inspector")).toContainText("tile.contract");
  await page.keyboard.press("w");
  await expect(page.locator(".line.a.visited")).toBeInViewport();
  const landed = await page.locator(".line.visited .address").innerText();
  await expect(page.locator(".places [aria-current=true]")).toHaveText(landed);

  // One of the original's exponentials that the receipt names only as a part of its map.
  await page.goto("/#view=code&at=a:90b0");
  await expect(page.locator(".line.a.selected")).toContainText("MUFU.EX2");
  await expect(page.locator(".line.b.lit", { hasText: "MUFU.EX2" }).first()).toBeInViewport();
});

test("an example with a wrong hash is refused", async ({ page }) => {
  const body = readFileSync(example("converted.cubin"));
  body[body.length >> 1] ^= 1;
  await page.route("**/example/converted.cubin", (route) => route.fulfill({ body }));
  await page.goto("/");
  await expect(page.getByRole("alert")).toContainText("converted.cubin has the wrong hash");
  await expect(page.getByRole("status")).toContainText("Drop cubins");
});

test("a study's timings become speed-ups", async ({ page }) => {
  await visit(page, "#view=conversion");
  const rows = [
    "\ufeffkernel,length,mode,contender,process,status,mean_us",
    '"k",128,"graph","original",0,"timed",30',
    '"k",128,"graph","original",1,"timed",50',
    '"k",128,"graph","\'<b>new, ""fast""",0,"timed",20',
    '"k",256,"graph","original",0,"timed",80',
    '"k",256,"graph","\'<b>new, ""fast""",0,"timed",10',
    '"k",256,"graph","fa3",0,"absent",""',
  ];
  await drop(page, { name: "timings.csv", bytes: Buffer.from(rows.join("\r\n")) });
  // The geometric mean of 2 and 8.
  await expect(page.locator(".timings .legend")).toHaveText('<b>new, "fast" 4.00×');
});

test("the theme can be switched, and stays", async ({ page }) => {
  const background = () =>
    page.evaluate(() => getComputedStyle(document.documentElement).background);
  await visit(page);
  const light = await background();
  await page.getByRole("button", { name: "Use the dark theme" }).click();
  await page.reload();
  await expect(page.getByRole("button", { name: "Use the light theme" })).toBeVisible();
  expect(await background()).not.toBe(light);
});

test("no view is wider than a phone", async ({ page }) => {
  await page.setViewportSize({ width: 390, height: 844 });
  await visit(page);
  for (const name of ["All functions", "Overview", "Code", "Graph", "Conversion"]) {
    await tab(page, name).click();
    await expect(page.locator(`main.${name.toLowerCase().replace("all ", "")}`)).toBeVisible();
    for (const element of ["html", "main"])
      expect(await page.locator(element).evaluate((it) => it.scrollWidth)).toBeLessThanOrEqual(390);
  }
});
