// What the page does when files are opened or closed.

import { sides } from "../engine/types";
import { type Build, withMembers } from "../files/builds";
import type { Loaded } from "../files/documents";
import { fetchExample } from "../files/example";
import { fromFiles } from "../files/dropped";
import type { Dropped } from "../files/kinds";
import type { Line, Workspace } from "../files/workspace";
import { place, refill, supply } from "./arrange";
import { type Pair, locate } from "./conversion";
import type { Link } from "./link";
import { findBuild, referenceTo } from "./references";
import type { Address } from "./useLink";

export async function openExample(workspace: Workspace): Promise<Pair> {
  await workspace.add(fromFiles(await fetchExample()), true);
  const receipt = workspace.documentsOf("receipt", true).at(0);
  const { a, b } = receipt ? await locate(workspace, receipt) : {};
  if (!a || !b) throw new Error("its files are not those of its receipt");
  return { a, b };
}

function comparisonOf(workspace: Workspace, pair: Pair, { view }: Link): Partial<Link> {
  const [a, b] = sides.map((side) => referenceTo(workspace.buildOf(pair[side])!, pair[side]));
  return { a, b, view: view === "functions" ? "overview" : view, at: undefined, layout: undefined };
}

function complaints({ name, contents }: Loaded<"receipt">, { a, b }: Partial<Pair>): Line[] {
  const lacks = (what: string, hash: string) => ({
    text: `${name}: no open file is its ${what}, which has the SHA-256 ${hash.slice(0, 16)}…`,
    isFailure: true,
  });
  return [
    ...(a ? [] : [lacks("original", contents.input.image_sha256)]),
    ...(b ? [] : [lacks("output", contents.output.cubin_sha256)]),
  ];
}

export async function open(
  workspace: Workspace,
  address: Address,
  dropped: Dropped[],
): Promise<void> {
  workspace.say();
  const isWaiting = sides.some((side) => {
    const reference = address.current[side];
    return reference && !findBuild(workspace, reference);
  });
  const { builds, documents } = await workspace.add(dropped);

  // A batch of conversions has many receipts, and none of them is the one to show.
  const all = workspace.documentsOf("receipt", false);
  const fresh = all.filter((receipt) => documents.includes(receipt));
  const receipts = fresh.length || !builds.length ? fresh : all;
  const receipt = receipts.length === 1 ? receipts[0] : undefined;
  if (receipt && fresh.length) await Promise.all(workspace.builds.map((build) => build.listed));
  const { a, b } = receipt ? await locate(workspace, receipt) : {};
  if (receipt && fresh.length) workspace.sayAlso(...complaints(receipt, { a, b }));
  const show =
    a && b && (() => address.navigate(comparisonOf(workspace, { a, b }, address.current)));

  if (!builds.length) {
    if (!receipt || !show) return;
    const text = `${receipt.name} fits ${workspace.nameOf(a)} and ${workspace.nameOf(b)}.`;
    return workspace.sayAlso({ text, action: { label: "Compare them", run: show } });
  }
  const isNew = [a, b].some((info) => info && builds.includes(workspace.buildOf(info)!));
  if (show && isNew && !isWaiting) return show();
  const { change, lines = [] } = (isWaiting ? supply : place)(workspace, address.current, builds);
  if (change) address.navigate(change);
  workspace.sayAlso(...lines);
}

export function close(workspace: Workspace, address: Address, closed: Build | Loaded): void {
  const [a, b] = sides.map((side) => {
    const reference = address.current[side];
    return reference && findBuild(workspace, reference);
  });
  workspace.say();
  workspace.close(closed);
  if ("binaries" in closed && withMembers([closed]).some((build) => build === a || build === b))
    address.navigate(refill(workspace, { a, b }));
}
