// The files beside a converted cubin, as far as the page shows them.
// See docs/reference/receipt.md and docs/reference/sidecar.md.

import { type Check, count, dictionary, flag, list, object, optional, text } from "./fields";
import { instructionBytes } from "../model/format";

/** Instruction indices, as the first and last of each run. */
export type Ranges = [number, number][];

const ranges: Check<Ranges> = (value, path) =>
  (text(value, path).match(/\S+/g) ?? []).map((run) => {
    const ends = /^([0-9a-f]*0)(?:-([0-9a-f]*0))?$/.exec(run);
    if (!ends) throw new Error(`${path} holds '${run}', which is no instruction's address`);
    const index = (digits: string) => parseInt(digits, 16) / instructionBytes;
    return [index(ends[1]), index(ends[2] ?? ends[1])];
  });

export const covers = (runs: Ranges, index: number): boolean =>
  runs.some(([first, last]) => first <= index && index <= last);

/** The indices below `limit`, in order and without repeats. */
export function indicesIn(runs: Ranges, limit: number): number[] {
  const isCovered = new Uint8Array(limit);
  for (const [first, last] of runs) isCovered.fill(1, first, last + 1);
  return [...isCovered.keys()].filter((index) => isCovered[index]);
}

export interface Op {
  op: string;
  instructions: Ranges;
  body: Op[] | undefined;
}

const op: Check<Op> = (value, path) =>
  object<Op>({ op: text, instructions: ranges, body: optional(list(op)) })(value, path);

export const readReceipt = object({
  input: object({ image_sha256: text, symbol: text, architecture: text }),
  output: object({
    cubin_sha256: text,
    sidecar_sha256: text,
    entries: list(
      object({
        symbol: text,
        tile_rows: count,
        tile_keys: count,
        stages: count,
        warpgroups: count,
        overlapped: flag,
      }),
    ),
  }),
  facts: list(object({ status: text, id: text, text })),
  explanation: optional(text),
  witnesses: list(op),
  origins: optional(list(object({ witnesses: ranges, entries: dictionary(ranges) }))),
});
export type Receipt = ReturnType<typeof readReceipt>;

export const readSidecar = object({
  cubin_sha256: text,
  guards: list(object({ name: text, text })),
  entries: list(
    object({
      symbol: text,
      block: list(count),
      dynamic_shared_bytes: count,
      parameters: list(
        object({
          kind: text,
          name: optional(text),
          type: optional(text),
          box: optional(list(count)),
        }),
      ),
    }),
  ),
});
export type Sidecar = ReturnType<typeof readSidecar>;
