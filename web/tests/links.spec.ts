import { writeFileSync } from "node:fs";
import { type Page, expect } from "@playwright/test";
import {
  compare,
  drop,
  expectTable,
  fileAt,
  input,
  named,
  pick,
  reopen,
  rows,
  searchTable,
  start,
  test,
  verdict,
} from "./support";

/** ptxas spells the factors 2, 3 and 5 as two halves each. */
const factors = (page: Page) => page.locator(".line.changed mark");

test("a link finds its files by their contents, and its function by name", async ({ page }) => {
  await compare(page, "affine", "two.cubin", "three.cubin");
  await page.keyboard.press("n");
  await page.getByRole("button", { name: "SSA" }).click();
  await expect(page).toHaveURL(/ssa=1&at=a:/);
  const url = page.url();
  await reopen(page);
  await expect(page.getByRole("status")).toContainText("needs two.cubin and three.cubin");
  await drop(page, named("renamed.cubin", "three.cubin"));
  await expect(page.getByRole("status")).toContainText("needs two.cubin.");
  await drop(page, input("two.cubin"));
  await expect(page.locator(".line.a.selected")).toContainText(/ %\d+, /);

  await reopen(page, url);
  await drop(page, input("two.cubin"), named("three.cubin", "five.cubin"));
  await expect(page.getByRole("alert")).toContainText("three.cubin is not the file that the link");
  await expect(page.locator(".picker code")).toHaveText(["affine", "affine"]);

  await reopen(page, url);
  await drop(page, named("two.cubin", "old.cubin"), named("three.cubin", "new.cubin"));
  await expect(page.getByRole("status")).toHaveText("two.cubin has no function affine for sm_80.");
  await expect(verdict(page)).toHaveCount(0);
});

test("a link keeps two builds of one name apart", async ({ page }) => {
  const builds = [named("lib.so", "two.cubin"), named("lib.so", "three.cubin")];
  await start(page, ...builds);
  await expectTable(page, "lib.so", "lib.so (2)");
  await rows(page, "affine").click();
  const lines = ["2, 0", "2.125, 0"];
  await expect(factors(page)).toHaveText(lines);
  await reopen(page);
  await expect(page.getByRole("status")).toContainText("needs two builds of lib.so");
  await drop(page, ...builds.toReversed());
  await expect(factors(page)).toHaveText(lines);
});

test("a link of version 1 opens, and says what it can't check", async ({ page }) => {
  await reopen(page, "/#view=code&a=tiles.cubin:1:0&b=tiles.cubin%20(2):1:2&control=1&at=b:0010");
  await drop(page, input("tiles.cubin"), input("tiles.cubin"));
  await expect(page.locator(".line.b.selected .address")).toHaveText("0010");
  await expect(page.locator(".picker code")).toContainText(["tile<12, 2>", "tile<1, 2>"]);
  await expect(page.locator(".remark")).toContainText("gives only positions");
  await page.goto("/#view=code&a=tiles.cubin:1:7&b=tiles.cubin:1:0");
  await expect(page.getByRole("status")).toContainText("no function at the link's position");
  await page.goto("/#v=3&view=code");
  await expect(page.getByRole("status")).toContainText("newer version");
});

test("a pasted name finds that very kernel, on the side's own file", async ({ page }) => {
  await start(page, input("tiles.cubin"), named("other.cubin", "tiles.cubin"));
  await expectTable(page, "tiles.cubin", "other.cubin");
  const names = ["1, 2", "2, 1", "12, 2"].map((it) => `void tile<${it}>(float*, int)`);
  for (const name of names) {
    await searchTable(page, name);
    await expect(rows(page).locator(".name")).toHaveText([name]);
  }
  await rows(page).click();
  for (const name of names) {
    await pick(page, "a", ` ${name.replace("float*", "float *")} `);
    await expect(page.locator(".picker.a code")).toHaveText(name);
    await expect(page.locator(".picker.a small")).toContainText("tiles.cubin");
  }
});

test("a file that is rebuilt and opened again takes its side", async ({ page }, { project }) => {
  const path = input(`${project.name}.cubin`);
  const rebuild = async (from: string) => {
    writeFileSync(path, fileAt(input(from)).bytes);
    await page.locator("input[type=file]").first().setInputFiles(path);
  };
  await page.goto("/");
  await rebuild("two.cubin");
  await expect(page.locator(".remark")).toContainText("Drop another build");
  await rebuild("three.cubin");
  await rows(page, "Changed").click();
  await expect(factors(page)).toHaveText(["2, 0", "2.125, 0"]);
  await rebuild("five.cubin");
  await expect(factors(page)).toHaveText(["2, 0", "2.3125, 0"]);
  await expect(page.locator(".message")).toContainText("B is now");
});
