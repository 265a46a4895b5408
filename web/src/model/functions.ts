// Which rows the table of functions shows, and in which order.

import type { FunctionInfo, Side } from "../engine/types";
import { compare } from "./collections";
import type { Link } from "./link";
import { searcher } from "./search";
import type { Row } from "./survey";

/** The gravest first. */
export const verdicts = [
  ...["changed", "removed", "added", "declined"],
  ...["rearranged", "identical", "waiting"],
];

/** `worse` is the sign of a change that costs speed. */
export const figures = [
  { key: "instructions", label: "Instructions", worse: 1, hint: "In the code, not as they run" },
  { key: "registers", label: "Registers", worse: 1, hint: "Of one thread" },
  { key: "spills", label: "Spills", worse: 1, hint: "Stores to local memory and loads from it" },
  {
    key: "occupancy_percent",
    label: "Occupancy %",
    worse: -1,
    hint: "For the launch bound, or else 128 threads, without dynamic shared memory",
  },
];

export const verdictOf = (row: Row): string => row.summary?.verdict ?? "waiting";
export const infoOf = (row: Row): FunctionInfo => (row.a ?? row.b)!;
export const archsOf = ({ a, b }: Row): string[] =>
  a && b && a.arch !== b.arch ? [a.arch, b.arch] : [(a ?? b)!.arch];

export function figureOf(row: Row, side: Side, key: string): number | undefined {
  const listed = key === "instructions" ? row[side]?.instructions : undefined;
  const resources = row.summary?.[side] ?? {};
  if (key !== "spills") return resources[key] ?? (listed || undefined);
  const { local_stores: stores, local_loads: loads = 0 } = resources;
  return stores === undefined ? undefined : stores + loads;
}

/** B's figure less A's. */
export function changeOf(row: Row, key: string): number | undefined {
  const [a, b] = [figureOf(row, "a", key), figureOf(row, "b", key)];
  return a === undefined || b === undefined ? undefined : b - a;
}

/** A figure's key orders by its change, and with `.a` or `.b` behind it by that side's value. */
function keyFor(column: string): (row: Row) => string | number | undefined {
  const [key, side] = column.split(".");
  if (key === "name") return (row) => infoOf(row).name;
  if (key === "arch") {
    const padded = (arch: string) => arch.replace(/\d+/, (digits) => digits.padStart(4, "0"));
    return (row) => padded(infoOf(row).arch);
  }
  if (!figures.some((figure) => figure.key === key))
    return (row) => verdicts.indexOf(verdictOf(row));
  return (row) => (side === "a" || side === "b" ? figureOf(row, side, key) : changeOf(row, key));
}

/** Those that fit the search and the architecture. A whole name finds only itself. */
export function searchRows(rows: Row[], { query, arch }: Link): Row[] {
  const fitOf = searcher(query);
  const fits = rows.map((row) =>
    arch && !archsOf(row).includes(arch)
      ? 0
      : Math.max(row.a ? fitOf(row.a) : 0, row.b ? fitOf(row.b) : 0),
  );
  const least = fits.includes(3) ? 3 : 1;
  return rows.filter((_, index) => fits[index] >= least);
}

/** Rows without the figure come last in either direction. */
export function sortRows(rows: Row[], sort = "verdict"): Row[] {
  const [keyOf, sign] = [keyFor(sort.replace(/^-/, "")), sort.startsWith("-") ? -1 : 1];
  const keyed = rows.map((row) => ({ row, key: keyOf(row) }));
  const lacks = ({ key }: (typeof keyed)[number]) => Number(key === undefined);
  keyed.sort((x, y) => lacks(x) - lacks(y) || sign * compare(x.key, y.key));
  return keyed.map(({ row }) => row);
}
