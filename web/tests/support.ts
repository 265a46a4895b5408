import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { type Locator, type Page, test as base, expect } from "@playwright/test";

export const inRoot = (path: string): string =>
  fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const input = (name: string): string => inRoot(`build/web/test-inputs/${name}`);
export const example = (name: string): string => inRoot(`build/web/site/example/${name}`);

export const markup = "<img src=x onerror=document.title=1><b>x</b>";

export const run = (program: string, ...parameters: string[]): string =>
  execFileSync(program, parameters, { cwd: input(""), encoding: "utf8" });

export function assemble(name: string, ptx: string, arch = "sm_80", ...options: string[]): void {
  writeFileSync(input(`${name}.ptx`), ptx);
  run("ptxas", `-arch=${arch}`, ...options, `${name}.ptx`, "-o", `${name}.cubin`);
}

/** What the command prints. Exit code 1 only says that something differs. */
export function resass(...parameters: string[]): string {
  const options = { encoding: "utf8", maxBuffer: 1 << 28 } as const;
  const { status, stdout, stderr } = spawnSync(inRoot("build/bin/resass"), parameters, options);
  if (status !== 0 && status !== 1) throw new Error(stderr);
  return stdout;
}

/** Every test also requires that the page throws nothing, and only gets the site's own files. */
export const test = base.extend({
  async page({ page, baseURL }, use) {
    const problems: string[] = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.context().on("request", (request) => {
      if (request.method() !== "GET" || !request.url().replace("blob:", "").startsWith(baseURL!))
        problems.push(`${request.method()} ${request.url()}`);
    });
    await use(page);
    expect(problems).toEqual([]);
  },
});

export async function visit(page: Page, fragment = ""): Promise<void> {
  await page.goto(`/${fragment}`);
  await expect(page.locator(".verdict")).toBeVisible();
}

export interface Dropped {
  name: string;
  bytes: Buffer;
}

export const fileAt = (path: string): Dropped => ({
  name: basename(path),
  bytes: readFileSync(path),
});

export async function drop(page: Page, ...files: (string | Dropped)[]): Promise<void> {
  const encoded = files
    .map((file) => (typeof file === "string" ? fileAt(file) : file))
    .map(({ name, bytes }) => ({ name, text: bytes.toString("base64") }));
  const dataTransfer = await page.evaluateHandle((all) => {
    const transfer = new DataTransfer();
    for (const { name, text } of all)
      transfer.items.add(new File([Uint8Array.from(atob(text), (it) => it.charCodeAt(0))], name));
    return transfer;
  }, encoded);
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

/** Types a query into a side's search, and takes the first match. */
export async function pick(page: Page, side: string, query: string): Promise<void> {
  await page.locator(`.picker.${side}`).click();
  await page.getByRole("searchbox").fill(query);
  await page.locator(".candidate").first().click();
}

export const tab = (page: Page, name: string): Locator =>
  page.getByRole("link", { name, exact: true });

/** Opens the page, and drops the files. An unknown version saves comparing the example. */
export async function start(page: Page, ...files: (string | Dropped)[]): Promise<void> {
  await page.goto("/#v=0");
  await expect(page.getByRole("button", { name: "Open files" })).toBeVisible();
  await drop(page, ...files);
}

export const named = (name: string, file: string): Dropped => ({ ...fileAt(input(file)), name });

export const rows = (page: Page, text = ""): Locator =>
  page.locator("a.function", { hasText: text });
export const verdict = (page: Page): Locator => page.locator(".summary .verdict");
export const searchTable = (page: Page, query: string): Promise<void> =>
  page.getByLabel("Search the table").fill(query);

/** Waits until the table is that of these builds, and complete. */
export async function expectTable(page: Page, a: string, b: string): Promise<void> {
  await expect(page.locator(".picker option:checked")).toHaveText([a, b]);
  await expect(verdict(page)).toBeVisible();
}

/** Drops two of the inputs, and opens the code of a row. */
export async function compare(page: Page, name: string, a: string, b: string): Promise<void> {
  await start(page, input(a), input(b));
  await expectTable(page, a, b);
  await rows(page, name).first().click();
  await expect(page.locator(".line").first()).toBeVisible();
}

/** The address after a reload, when no file is open. */
export async function reopen(page: Page, url = page.url()): Promise<void> {
  await page.goto("about:blank");
  await page.goto(url);
  await expect(page.getByRole("status")).toContainText("This link needs");
}

export async function savedReport(page: Page): Promise<string> {
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "JSON" }).click();
  return readFileSync(await (await download).path(), "utf8");
}

/** Prints a benchmark's figure. */
export function record(what: string, value: number, unit: string): number {
  console.log(`    ${what}: ${value.toFixed(unit === "ms" ? 0 : 1)} ${unit}`);
  return value;
}
