import { expect } from "@playwright/test";
import {
  compare,
  expectTable,
  input,
  named,
  resass,
  rows,
  savedReport,
  searchTable,
  start,
  tab,
  test,
  verdict,
} from "./support";

test("builds for several architectures are paired within each", async ({ page }) => {
  await start(page, input("two.fatbin"), named("copy.fatbin", "two.fatbin"), input("three.fatbin"));
  await expectTable(page, "two.fatbin", "copy.fatbin");
  await expect(verdict(page)).toHaveText("Identical");
  await expect(rows(page, "Identical")).toHaveCount(12);
  await expect(rows(page, "affine").locator(".arch")).toHaveText(["sm_80", "sm_90", "compute_80"]);

  await page.getByRole("button", { name: "Use three.fatbin as B" }).click();
  await expectTable(page, "two.fatbin", "three.fatbin");
  await expect(verdict(page)).toHaveText("Changed");
  await expect(rows(page, "Changed").locator(".arch")).toHaveText(["sm_80", "compute_80"]);
  expect(await savedReport(page)).toBe(
    resass("diff", input("two.fatbin"), input("three.fatbin"), "--json"),
  );
  await page.getByLabel("Architecture", { exact: true }).selectOption("compute_80");
  await rows(page, "affine").click();
  await page.keyboard.press("n");
  await expect(page.locator(".panes .line:is(.added, .changed).b")).toContainText("0f40400000");
});

test("the table has the command's figures, and is sorted, filtered and searched", async ({
  page,
}) => {
  type Side = { name: string; resources: Record<string, number> } | null;
  const report = JSON.parse(resass("diff", input("old.cubin"), input("new.cubin"), "--json")) as {
    functions: { a: Side; b: Side }[];
  };
  const { a, b } = report.functions.find((it) => it.a?.name === "k17")!;
  expect(b!.resources.local_stores).toBeGreaterThan(0);
  await start(page, input("old.cubin"), input("new.cubin"));
  await expectTable(page, "old.cubin", "new.cubin");
  for (const { resources } of [a!, b!])
    resources.spills = resources.local_stores + resources.local_loads;
  const keys = ["instructions", "registers", "spills", "occupancy_percent"];
  await expect(rows(page, "k17").locator(".figure span")).toHaveText(
    keys.flatMap((key) => [a, b].map((side) => String(side!.resources[key]))),
  );
  const verdicts = page.getByRole("group", { name: "Verdicts" }).getByRole("button");
  await expect(verdicts).toHaveText(["Changed 2", "Only in A 1", "Only in B 1", "Identical 38"]);
  await expect(rows(page).first()).toContainText("Changed");

  const names = rows(page).locator(".name");
  await page.getByRole("button", { name: "Function" }).click();
  await expect(names.first()).toHaveText("fresh");
  await page.getByRole("button", { name: "Function" }).click();
  await expect(names.first()).toHaveText("k49");
  await page.getByRole("button", { name: "Registers" }).click();
  await expect(names.first()).toHaveText("k17");
  await searchTable(page, "K4");
  await expect(page.getByRole("status")).toHaveText("10 of 42 functions");
  await verdicts.first().click();
  await expect(names).toHaveText(["k40"]);
});

test("Back returns to the same place in the table", async ({ page }) => {
  await start(page, input("old.cubin"), input("new.cubin"));
  await expectTable(page, "old.cubin", "new.cubin");
  await page.getByRole("button", { name: "Function" }).click();
  await searchTable(page, "k");
  await page.locator(".virtual").evaluate((list) => (list.scrollTop = 1010));
  const before = await rows(page, "k40").boundingBox();
  await page.mouse.click(300, before!.y + 20);
  await expect(page.locator(".picker code")).toHaveText(["k40", "k40"]);
  await expect(verdict(page)).toHaveText("Changed");
  await page.goBack();
  await expect(page.locator(".function.opened")).toContainText("k40");
  expect(await rows(page, "k40").boundingBox()).toEqual(before);
  await expect(page.getByLabel("Search the table")).toHaveValue("k");

  await searchTable(page, "gone");
  await rows(page, "gone").click();
  await expect(verdict(page)).toHaveText("Only in A");
  await expect(page.locator(".line.a").first()).toBeVisible();
  await expect(page.locator(".line.b")).toHaveCount(0);
  await tab(page, "All functions").click();
  await expect(rows(page)).toHaveCount(1);
});

test("the JSON of a pair is that of the command which the page names", async ({ page }) => {
  await compare(page, "affine", "two.fatbin", "three.fatbin");
  const report = await savedReport(page);
  expect(report).toContain('"paired_by": "name"');
  const command = /resass (diff .*--json)/.exec(await page.locator(".message").innerText())![1];
  expect(report).toBe(
    resass(...command.split(" ").map((it) => (/fatbin$/.test(it) ? input(it) : it))),
  );
});
