import type { FunctionInfo } from "../engine/types";
import { type Pair, receiptFor } from "./conversion";
import type { Binary, Workspace } from "./workspace";

/** Those that can be compared: kernels before device functions, and newer architectures first. */
function candidatesOf(binary: Binary): FunctionInfo[] {
  const supported = binary.functions.filter((info) => info.isSupported);
  return (supported.length ? supported : binary.functions).toSorted(
    (x, y) => Number(y.isKernel) - Number(x.isKernel) || y.arch.localeCompare(x.arch),
  );
}

async function conversionAmong(workspace: Workspace, binaries: Binary[]) {
  for (const binary of binaries.filter(({ images }) => images === 1).reverse()) {
    const receipt = (await receiptFor(workspace, binary.functions[0]))?.contents;
    if (!receipt) continue;
    const { input, output } = receipt;
    const middle = output.entries[output.entries.length >> 1].symbol;
    const originals = binaries
      .flatMap(({ functions }) => functions)
      .filter((info) => info.symbol === input.symbol && info.arch === input.architecture);
    const hashes = await Promise.all(originals.map((info) => workspace.imageHash(info)));
    const a = originals.at(hashes.lastIndexOf(input.image_sha256));
    const b = binary.functions.find((info) => info.symbol === middle) ?? binary.functions[0];
    if (a) return { a, b };
  }
}

/** What the user most likely wants to see of these files, of which the last are the newest. */
export async function suggestPair(
  workspace: Workspace,
  binaries: Binary[],
): Promise<Pair | undefined> {
  const newest = binaries.filter(({ functions }) => functions.length).slice(-2);
  const conversion = await conversionAmong(workspace, newest);
  if (conversion || !newest.length) return conversion;
  const [inA, inB] = newest.map(candidatesOf) as [FunctionInfo[], FunctionInfo[]?];
  if (!inB) return { a: inA[0], b: inA.at(1) ?? inA[0] };
  const bySymbol = new Map(inB.toReversed().map((info) => [info.symbol, info]));
  const shared = inA.filter((info) => bySymbol.has(info.symbol));
  const resized = shared.find(
    (info) => bySymbol.get(info.symbol)!.instructions !== info.instructions,
  );
  const a = resized ?? shared.at(0) ?? inA[0];
  return { a, b: bySymbol.get(a.symbol) ?? inB[0] };
}
