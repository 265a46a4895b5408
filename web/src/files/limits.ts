// Bounds on what a folder or an archive may ask of the page. docs/reference/site.md lists them.

export const mostEntries = 100_000;
export const mostUnpackedBytes = 8 * 2 ** 30;
/** A conda package is an archive in an archive. */
export const deepestNesting = 2;
export const largestDocument = 64 << 20;

export function checkEntries(count: number): void {
  if (count > mostEntries) throw new Error("it exceeds the limit of 100,000 entries");
}
