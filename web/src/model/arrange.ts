// Which builds the sides hold after some were opened or closed.

import { type Side, otherSide, sides } from "../engine/types";
import { type Build, withMembers } from "../files/builds";
import type { Line, Workspace } from "../files/workspace";
import type { Link, Reference } from "./link";
import { findBuild, nameIn, referenceTo } from "./references";

export const tableOf = (a: Reference, b: Reference): Partial<Link> => ({
  view: "functions",
  a: { label: a.label, id: a.id },
  b: { label: b.label, id: b.id },
  ...{ at: undefined, layout: undefined },
});

const unfiltered = { query: "", verdicts: [], arch: undefined };

/** The new build takes the side, and the function stays, by its name. */
const replaced = (old: Reference, build: Build): Reference => ({
  ...referenceTo(build),
  function: old.function,
});

export interface Arrangement {
  change?: Partial<Link>;
  lines?: Line[];
}

/** For a link whose files were not all open. */
export function supply(workspace: Workspace, link: Link, added: Build[]): Arrangement {
  const found = sides.map((side) => link[side] && findBuild(workspace, link[side]));
  const missing = sides.filter((side, i) => link[side] && !found[i]);
  const spare = withMembers(added).filter((build) => !found.includes(build));
  const change: Partial<Link> = {};
  const lines: Line[] = [];
  for (const side of missing) {
    const old = link[side]!;
    const index = spare.findIndex((build) => build.name === nameIn(old));
    const isShared = side === "b" && old.id === link.a?.id && old.label === link.a?.label;
    const build = isShared && change.a ? findBuild(workspace, change.a) : spare[index];
    if (!old.id || !build) continue;
    change[side] = replaced(old, build);
    if (isShared) continue;
    spare.splice(index, 1);
    const kept = old.function ? " The function is taken by its name." : "";
    lines.push({
      text: `${build.label} is not the file that the link was made with.${kept}`,
      isFailure: true,
    });
  }
  if (lines.length) return { change: { ...change, at: undefined }, lines };
  if (withMembers(added).some((build) => found.includes(build))) return {};
  return {
    change: place(workspace, { ...link, a: undefined, b: undefined }, added).change,
    lines: [{ text: "These are not the files of the link, so it was set aside." }],
  };
}

/** `added` is not empty. */
export function place(workspace: Workspace, link: Link, added: Build[]): Arrangement {
  const [a, b] = sides.map((side) => {
    const build = link[side] && findBuild(workspace, link[side]);
    return build?.isExample ? undefined : build;
  });
  const table = (x: Build, y: Build) => ({
    change: { ...tableOf(referenceTo(x), referenceTo(y)), ...unfiltered },
  });
  if (!a || !b || (a === b && added.length > 1)) return table(added[0], added.at(1) ?? added[0]);

  const change: Partial<Link> = {};
  const lines: Line[] = [];
  const spare = withMembers(added);
  for (const [side, old] of [["b", b] as const, ["a", a] as const]) {
    const index = spare.findLastIndex((build) => build.name === old.name);
    if (index < 0) continue;
    const [build] = spare.splice(index, 1);
    change[side] = replaced(link[side]!, build);
    lines.push({
      text: `${side.toUpperCase()} is now ${build.label}, which you just opened. The earlier ${old.name} stays open.`,
    });
  }
  // A build alone is compared with itself, on any two of its functions.
  if (lines.length < added.length || a === b || link.a?.position || link.b?.position)
    return added.length > 1 ? table(added[0], added[1]) : table(a, added[0]);
  return { change: { ...change, at: undefined }, lines };
}

/** For the sides whose builds are no longer open. */
export function refill(workspace: Workspace, held: Record<Side, Build | undefined>): Partial<Link> {
  const open = withMembers(workspace.own);
  const kept = (side: Side) => open.find((build) => build === held[side]);
  const fill = (side: Side, other?: Build) =>
    kept(side) ?? workspace.own.findLast((build) => build !== other) ?? kept(otherSide(side));
  const b = fill("b", kept("a"));
  const a = fill("a", b) ?? b;
  return a && b
    ? tableOf(referenceTo(a), referenceTo(b))
    : { view: "overview", a: undefined, b: undefined, at: undefined, ...unfiltered };
}
