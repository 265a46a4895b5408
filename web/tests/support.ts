import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { type Locator, type Page, test as base, expect } from "@playwright/test";

export const inRoot = (path: string): string =>
  fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const input = (name: string): string => inRoot(`build/web/test-inputs/${name}`);
export const example = (name: string): string => inRoot(`build/web/site/example/${name}`);

export const markup = "<img src=x onerror=document.title=1><b>x</b>";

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
