// Ties a pair of functions to the published files of a conversion, by their hashes.

import { type FunctionInfo, type Launch, type Side, otherSide } from "../engine/types";
import { functionsOf } from "../files/builds";
import type { Loaded } from "../files/documents";
import { baseName } from "../files/kinds";
import type { Receipt, Sidecar } from "../files/published";
import type { Workspace } from "../files/workspace";

export type Pair = Record<Side, FunctionInfo>;

export interface Check {
  role: "original" | "output" | "sidecar";
  subject: string;
  expected: string;
  found: string;
  /** Why it fails although the hash is right. */
  objection?: string;
}

export interface Conversion {
  /** The side that holds the converted code. */
  side: Side;
  name: string;
  receipt: Receipt;
  /** Only for the very cubin that the receipt speaks of. */
  entry?: Receipt["output"]["entries"][number];
  sidecar?: Sidecar;
  launch?: Launch;
  timings?: Loaded<"timings">;
  checks: Check[];
  /** Both sides are the very code that the receipt speaks of, so its witnesses hold for them. */
  isLinked: boolean;
}

export const passes = (check: Check): boolean => check.expected === check.found && !check.objection;

const hasEntry = ({ output }: Receipt, { symbol }: FunctionInfo) =>
  output.entries.some((entry) => entry.symbol === symbol);

/** A receipt's original, as A, and an entry of its output, as B, as far as they are open and listed. */
export async function locate(
  workspace: Workspace,
  { contents, isExample }: Loaded<"receipt">,
): Promise<Partial<Pair>> {
  const builds = workspace.builds.filter((build) => build.isExample === isExample);
  const functions = builds.toReversed().flatMap(functionsOf);
  const find = async (symbol: string | undefined, hash: string) => {
    for (const info of functions)
      if (info.symbol === symbol && (await workspace.imageHash(info)) === hash) return info;
  };
  const { input, output } = contents;
  return {
    a: await find(input.symbol, input.image_sha256),
    b: await find(output.entries.at(output.entries.length >> 1)?.symbol, output.cubin_sha256),
  };
}

const isExample = (workspace: Workspace, info: FunctionInfo) =>
  workspace.buildOf(info)?.isExample ?? false;

/** Whether a document has the name that `resass convert` gives it beside this function's file. */
const isBeside = (workspace: Workspace, info: FunctionInfo, { name }: Loaded, suffix: string) =>
  baseName(name) === baseName(workspace.nameOf(info)).replace(/ \(\d+\)$/, "") + suffix;

async function holdAgainst(
  workspace: Workspace,
  pair: Pair,
  side: Side,
  loaded: Loaded<"receipt">,
): Promise<Conversion> {
  const [converted, original] = [pair[side], pair[otherSide(side)]];
  const { input, output } = loaded.contents;
  const check = async (role: Check["role"], info: FunctionInfo, expected: string) => ({
    ...{ role, expected },
    subject: workspace.nameOf(info),
    found: await workspace.imageHash(info),
  });
  const checks: Check[] = [
    await check("original", original, input.image_sha256),
    await check("output", converted, output.cubin_sha256),
  ];
  if (original.symbol !== input.symbol) checks[0].objection = "another function was converted";
  const isOutput = passes(checks[1]);
  const entry = output.entries.find(({ symbol }) => isOutput && symbol === converted.symbol);
  const conversion: Conversion = {
    ...{ side, entry, checks },
    name: loaded.name,
    receipt: loaded.contents,
    timings: [false, loaded.isExample].flatMap((it) => workspace.documentsOf("timings", it)).at(0),
    isLinked: entry !== undefined && checks.every(passes),
  };

  const expected = output.sidecar_sha256;
  const sidecars = workspace.documentsOf("sidecar", loaded.isExample);
  // One that bears the cubin's name is taken even if the hash differs, so that the user learns it.
  const sidecar =
    sidecars.find((each) => each.sha256 === expected) ??
    sidecars.find((each) => isBeside(workspace, converted, each, ".launch.json"));
  if (sidecar)
    checks.push({ role: "sidecar", subject: sidecar.name, expected, found: sidecar.sha256 });
  if (sidecar?.sha256 === expected && isOutput) {
    conversion.sidecar = sidecar.contents;
    const launched = sidecar.contents.entries.find((each) => each.symbol === converted.symbol);
    conversion.launch = launched && {
      threads: launched.block.reduce((product, size) => product * size, 1),
      dynamicSharedBytes: launched.dynamic_shared_bytes,
    };
  }
  return conversion;
}

/**
 * For each side that holds a receipt's output, its conversion; a linked one comes first. Failing
 * that, a receipt whose output is not open and that seems meant for the pair, with its failures.
 */
export async function findConversions(workspace: Workspace, pair: Pair): Promise<Conversion[]> {
  const exact: Conversion[] = [];
  let doubtful: Conversion | undefined;
  for (const side of ["b", "a"] as const) {
    const info = pair[side];
    for (const loaded of workspace.documentsOf("receipt", isExample(workspace, info))) {
      const { input, output } = loaded.contents;
      if ((await workspace.imageHash(info)) === output.cubin_sha256)
        exact.push(await holdAgainst(workspace, pair, side, loaded));
      else if (!doubtful && !loaded.owner && info.symbol !== input.symbol) {
        const seemsMeant =
          hasEntry(loaded.contents, info) ||
          pair[otherSide(side)].symbol === input.symbol ||
          isBeside(workspace, info, loaded, ".receipt.json");
        if (seemsMeant && !(await locate(workspace, loaded)).b)
          doubtful = await holdAgainst(workspace, pair, side, loaded);
      }
    }
  }
  exact.sort((x, y) => Number(y.isLinked) - Number(x.isLinked));
  return exact.length || !doubtful ? exact : [doubtful];
}
