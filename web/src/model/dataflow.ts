// The values that a listing's lines read and write.

import type { Listing, Side, View } from "../engine/types";

const markKinds = ["read", "written", "preserved"] as const;

/** One or more registers of an instruction. `begin` equals `end` if the text doesn't name them. */
export interface Mark {
  begin: number;
  end: number;
  kind: (typeof markKinds)[number];
  values: number[];
}

export function marksOf({ registers, registerStarts }: Listing, line: number): Mark[] {
  const marks: Mark[] = [];
  for (let at = registerStarts[line]; at < registerStarts[line + 1]; at += 4 + registers[at + 3]) {
    const values = registers.slice(at + 4, at + 4 + registers[at + 3]);
    const [begin, end, kind] = [registers[at], registers[at + 1], markKinds[registers[at + 2]]];
    marks.push({ begin, end, kind, values });
  }
  return marks;
}

export function operandsOf(
  { operands, operandStarts }: Listing,
  line: number,
): { port: number; begin: number; end: number }[] {
  const spans = [];
  for (let at = operandStarts[line]; at < operandStarts[line + 1]; at += 3)
    spans.push({ port: operands[at], begin: operands[at + 1], end: operands[at + 2] });
  return spans;
}

/** Such as %12, %12:4 for a run of four, or {%3, %9}. A value has one name on both sides. */
export function nameValues(view: View, side: Side, values: number[]): string {
  const inA = (value: number) => view.valuesInA[value];
  const ids = values.map((value) =>
    side === "a" ? value : inA(value) >= 0 ? inA(value) : view.a.writers.length + value,
  );
  if (ids.every((id, i) => id === ids[0] + i))
    return ids.length === 1 ? `%${ids[0]}` : `%${ids[0]}:${ids.length}`;
  const names = ids.map((id) => `%${id}`);
  return `{${names.length > 4 ? `${names[0]}, …, ${names.at(-1)}` : names.join(", ")}}`;
}

/** Where a register's contents come from and where they go, through joins and failed guards. */
export interface Trace {
  side: Side;
  label: string;
  values: Set<number>;
  definitions: number[];
  uses: number[];
  /** On some path no instruction wrote it. */
  isInitial: boolean;
}

function closure(start: number[], next: (value: number) => number[] | undefined): Set<number> {
  const reached = new Set(start);
  for (const value of reached) for (const other of next(value) ?? []) reached.add(other);
  return reached;
}

export function trace(listing: Listing, side: Side, label: string, start: number[]): Trace {
  const outgoing = new Map<number, number[]>();
  for (const [join, sources = []] of Object.entries(listing.incoming))
    for (const source of sources)
      if (!outgoing.get(source)?.push(+join)) outgoing.set(source, [+join]);
  const sources = [...closure(start, (value) => listing.incoming[value])];
  const carriers = closure(start, (value) => outgoing.get(value));
  const writers = sources.map((value) => listing.writers[value]).filter((writer) => writer >= 0);
  const reads = (mark: Mark) =>
    mark.kind === "read" && mark.values.some((value) => carriers.has(value));
  return {
    side,
    label,
    values: new Set([...sources, ...carriers]),
    definitions: [...new Set(writers)].sort((x, y) => x - y),
    uses: [...listing.text.keys()].filter((line) => marksOf(listing, line).some(reads)),
    isInitial: sources.some((value) => listing.writers[value] < 0 && !listing.incoming[value]),
  };
}
