// Ties a pair of functions to the published files of a conversion, by their hashes.

import { type FunctionInfo, type Launch, type Side, otherSide } from "../engine/types";
import type { Receipt, Sidecar } from "./published";
import type { Timing } from "./timings";
import type { Loaded, Workspace } from "./workspace";

export type Pair = Record<Side, FunctionInfo>;

export interface HashCheck {
  subject: string;
  expected: string;
  found: string;
}

export interface Conversion {
  /** The side that holds the converted code. */
  side: Side;
  receipt: Receipt;
  entry: Receipt["output"]["entries"][number];
  sidecar?: Sidecar;
  launch?: Launch;
  timings?: Loaded<Timing[]>;
  checks: HashCheck[];
  /** Both sides are the very code that the receipt speaks of, so its witnesses hold for them. */
  isLinked: boolean;
}

export const passes = (check: HashCheck): boolean => check.expected === check.found;

/** One that bears the cubin's name is taken even if the hash differs, so that the user learns it. */
function companion<T>(
  documents: Loaded<T>[],
  fits: (document: Loaded<T>) => boolean,
  name: string,
): Loaded<T> | undefined {
  const own = documents.filter((document) => !document.isExample);
  return own.find(fits) ?? own.find((document) => document.name === name) ?? documents.find(fits);
}

export async function receiptFor(
  workspace: Workspace,
  info: FunctionInfo,
): Promise<Loaded<Receipt> | undefined> {
  const receipts = workspace.receipts.filter(({ contents }) =>
    contents.output.entries.some((entry) => entry.symbol === info.symbol),
  );
  if (!receipts.length) return undefined;
  const hash = await workspace.imageHash(info);
  const fits = ({ contents }: Loaded<Receipt>) => contents.output.cubin_sha256 === hash;
  return companion(receipts, fits, `${plainName(workspace, info)}.receipt.json`);
}

const plainName = (workspace: Workspace, info: FunctionInfo) =>
  workspace.nameOf(info).replace(/ \(\d+\)$/, "");

async function conversionOn(workspace: Workspace, pair: Pair, side: Side) {
  const [converted, other] = [pair[side], pair[otherSide(side)]];
  const loaded = await receiptFor(workspace, converted);
  if (!loaded) return undefined;
  const receipt = loaded.contents;
  const checkImage = async (info: FunctionInfo, expected: string) => ({
    subject: workspace.nameOf(info),
    expected,
    found: await workspace.imageHash(info),
  });
  const checks = [await checkImage(converted, receipt.output.cubin_sha256)];
  if (other.symbol === receipt.input.symbol)
    checks.push(await checkImage(other, receipt.input.image_sha256));
  const conversion: Conversion = {
    side,
    receipt,
    entry: receipt.output.entries.find((entry) => entry.symbol === converted.symbol)!,
    timings: workspace.timings.find((timings) => loaded.isExample || !timings.isExample),
    checks,
    isLinked: checks.length === 2 && checks.every(passes),
  };

  const expected = receipt.output.sidecar_sha256;
  const name = `${plainName(workspace, converted)}.launch.json`;
  const sidecar = companion(workspace.sidecars, (each) => each.sha256 === expected, name);
  if (sidecar) checks.push({ subject: sidecar.name, expected, found: sidecar.sha256 });
  if (sidecar?.sha256 === expected && passes(checks[0])) {
    conversion.sidecar = sidecar.contents;
    const entry = sidecar.contents.entries.find((each) => each.symbol === converted.symbol);
    conversion.launch = entry && {
      threads: entry.block.reduce((product, size) => product * size, 1),
      dynamicSharedBytes: entry.dynamic_shared_bytes,
    };
  }
  return conversion;
}

/** For each side that holds converted code, its conversion. B's comes first. */
export async function findConversions(workspace: Workspace, pair: Pair): Promise<Conversion[]> {
  const found = [
    await conversionOn(workspace, pair, "b"),
    await conversionOn(workspace, pair, "a"),
  ];
  return found.filter((conversion) => conversion !== undefined);
}
