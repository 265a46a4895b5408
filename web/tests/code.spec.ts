import { type Page, expect } from "@playwright/test";
import { compare, input, rows, run, tab, test, verdict, visit } from "./support";

const listed = (page: Page, name: string) => page.getByRole("group", { name }).getByRole("button");

test("a change is marked, and a trace lasts as long as its selection", async ({ page }) => {
  await compare(page, "affine", "two.cubin", "three.cubin");
  await expect(page.locator(".summary")).toContainText("Changed1 changed");
  await page.locator(".line.a", { hasText: "STG" }).locator(".register.read").last().click();
  await expect(page.locator(".line.a:has(.traced.written)")).toContainText("FFMA");
  await expect(listed(page, "is used at")).toHaveCount(1);

  await page.keyboard.press("n");
  await expect(page.locator(".line.selected mark")).toHaveText("2, 0");
  await expect(page.locator(".inspector")).toContainText("immediate");
  await expect(page.locator(".traced")).toHaveCount(0);
  await expect(listed(page, "is used at")).toHaveCount(0);
});

test("definitions pass a predicated write, and following one shows where it led", async ({
  page,
}) => {
  await visit(page, "#view=code&at=a:0230");
  await page.locator(".line.selected .register.read", { hasText: /^R16$/ }).click();
  await expect(listed(page, "is defined at")).toHaveText(["0030", "00e0"]);
  await listed(page, "is defined at").first().click();
  await expect(page.locator(".line.visited .address")).toHaveText("0030");
  await expect(page.locator(".line.visited")).toBeInViewport();

  await page.locator(".line.visited .register.written").click();
  await expect(listed(page, "is used at")).toContainText(["0230"]);
  await expect(listed(page, "is used at").filter({ hasText: "00e0" })).toHaveCount(0);
});

test("a class is hidden until it is asked for", async ({ page }) => {
  await compare(page, "variables", "two.cubin", "spare.cubin");
  await expect(verdict(page)).toHaveText("No real change");
  await expect(page.getByRole("status")).toHaveText("0 changes");
  await page.getByRole("button", { name: "moved" }).click();
  await expect(page.locator(".line.b.cosmetic")).toContainText("c[0x3][0x10] weight");
});

test("a verdict that no instruction explains gives its reason", async ({ page }) => {
  await compare(page, "normalize", "two.cubin", "roomy.cubin");
  await expect(page.locator(".summary")).toContainText("Changedstatic shared bytes: 512 → 1024");
  await expect(page.getByRole("status")).toHaveText("No instruction changed");
  await page.goBack();
  await rows(page, "normalize").hover();
  await expect(page.locator(".inspector")).toContainText("static shared bytes: 512 → 1024");
});

test("source lines are those that nvdisasm gives", async ({ page }) => {
  await page.setViewportSize({ width: 1366, height: 1000 });
  await compare(page, "variables", "lines80.cubin", "lines90.cubin");
  await page.getByRole("button", { name: "Aligned" }).click();
  for (const [side, file] of Object.entries({ a: "lines80.cubin", b: "lines90.cubin" })) {
    const code = /^\.text\.variables:[^]*?EXIT/m.exec(run("nvdisasm", "-g", "-c", input(file)))![0];
    const expected = [...code.matchAll(/File ".*\/(.*?)", line (\d+).*\s+\/\*(\w+)\*\//g)].map(
      ([, name, line, address]) => new RegExp(`${address}.*${name}:${line}$`),
    );
    expect(expected.length).toBeGreaterThan(3);
    await expect(page.locator(`.line.${side}:has(.source)`)).toContainText(expected);
  }
  await page.locator(".line.a:has(.source) .address").first().click();
  await expect(page.locator(".inspector")).toContainText("tests/diff/Inputs/kernels.cu:8");
});

test("a long line can be read whole", async ({ page }) => {
  await page.setViewportSize({ width: 600, height: 700 });
  await compare(page, "affine", "two.cubin", "three.cubin");
  await page.getByRole("button", { name: "Control bits" }).click();
  const cutOff = () =>
    page.locator(".panes .line .text").evaluateAll(
      (all) =>
        all.filter((text) => {
          const range = new Range();
          range.selectNodeContents(text);
          return range.getBoundingClientRect().right > text.getBoundingClientRect().right + 1;
        }).length,
    );
  expect(await cutOff()).toBeGreaterThan(0);
  await expect(async () => {
    await page.locator(".virtual").evaluate((list) => (list.scrollLeft = list.scrollWidth));
    expect(await cutOff()).toBe(0);
  }).toPass();
});

test("a large graph is whole, and Back returns to the same place in it", async ({ page }) => {
  await compare(page, "nested", "nested.cubin", "tiles.cubin");
  await tab(page, "Overview").click();
  await page
    .locator(".mix")
    .getByRole("button", { name: /Show \d+ more loops/ })
    .click();
  await expect(page.locator(".mix").getByRole("row", { name: /^loop/ })).toHaveCount(101);

  await tab(page, "Graph").click();
  await expect(page.getByRole("group", { name: "Legend" })).toContainText("back edge");
  await expect(page.locator(".loop")).toHaveCount(101);
  await expect(page.locator(".edge.back")).toHaveCount(101);
  // Each block but the last runs on into the next.
  const blocks = await page.locator(".block").count();
  expect(blocks).toBeGreaterThan(200);
  await expect(page.locator(".edge:not(.back)")).toHaveCount(blocks - 1);

  const block = page.locator(".block").nth(4);
  const boxOf = async () => (await block.locator("text").first().boundingBox())!;
  const first = await boxOf();
  await page.getByRole("button", { name: "Zoom in" }).click();
  const zoomed = await boxOf();
  expect(zoomed.width / first.width).toBeCloseTo(1.5, 1);
  await page.mouse.move(100, 600);
  await page.mouse.down();
  await page.mouse.move(140, 600 + 450 - zoomed.y, { steps: 2 });
  await page.mouse.up();
  const moved = await boxOf();
  expect(moved.x - zoomed.x).toBeCloseTo(40, 0);
  const address = await block.locator("text").first().textContent();
  await block.click();
  await expect(page.locator(".line.selected .address")).toHaveText(address!);
  await page.goBack();
  await expect.poll(boxOf).toEqual(moved);
  await page.getByRole("button", { name: "Fit" }).click();
  await expect(page.locator(".block").last()).toBeInViewport();
});
