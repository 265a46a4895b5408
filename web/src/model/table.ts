// The rows of the code view.

import {
  type CosmeticClass,
  type Listing,
  type Rows,
  type Side,
  type View,
  bitOf,
  realDifferences,
  sides,
} from "../engine/types";
import type { Place } from "./link";

/** A cell holds an instruction's index, `emptyCell`, or below that a block's heading. */
export const emptyCell = -1;
export const headedBlock = (cell: number): number => emptyCell - 1 - cell;

export interface Table {
  sides: readonly Side[];
  length: number;
  cells: Rows;
  /** For each instruction. */
  rowOf: Record<Side, Int32Array>;
}

export const visibleMask = (shown: CosmeticClass[]): number =>
  shown.reduce((mask, name) => mask | bitOf(name), realDifferences);

function blocksOfLines(listing: Listing): Int32Array {
  const blocks = new Int32Array(listing.text.length);
  listing.blocks.forEach(({ begin, end }, block) => blocks.fill(block, begin, end));
  return blocks;
}

function withHeadings(view: View, rows: Rows, used: readonly Side[]): Table {
  const cells: Rows = { a: [], b: [] };
  const rowOf = { a: new Int32Array(view.a.text.length), b: new Int32Array(view.b.text.length) };
  const columns = used.map((side) => ({
    side,
    blockOf: blocksOfLines(view[side]),
    isHeaded: new Uint8Array(view[side].blocks.length),
  }));
  for (let row = 0; row < rows[used[0]].length; row++) {
    const starts = ({ side, blockOf, isHeaded }: (typeof columns)[number]) =>
      rows[side][row] >= 0 && !isHeaded[blockOf[rows[side][row]]];
    if (columns.some(starts))
      for (const column of columns) {
        const block = starts(column) ? column.blockOf[rows[column.side][row]] : undefined;
        cells[column.side].push(block === undefined ? emptyCell : headedBlock(block));
        if (block !== undefined) column.isHeaded[block] = 1;
      }
    for (const side of used) {
      if (rows[side][row] >= 0) rowOf[side][rows[side][row]] = cells[side].length;
      cells[side].push(rows[side][row]);
    }
  }
  return { sides: used, length: cells[used[0]].length, cells, rowOf };
}

/** With reordering hidden, B's instructions stand beside their partners. */
export const alignedTable = (view: View, keepsOrder: boolean): Table =>
  withHeadings(view, keepsOrder ? view.orderedRows : view.pairedRows, sides);

export const singleTable = (view: View, side: Side): Table =>
  withHeadings(view, { a: [], b: [], [side]: [...view[side].text.keys()] }, [side]);

export interface Hunk {
  row: number;
  place: Place;
}

/** The start of each run of rows with a visible difference. */
export function hunksOf(view: View, table: Table, mask: number): Hunk[] {
  const hunks: Hunk[] = [];
  let inHunk = false;
  for (let row = 0; row < table.length; row++) {
    const side = table.sides.find((each) => {
      const cell = table.cells[each][row];
      return cell >= 0 && view[each].differences[cell] & mask;
    });
    if (side && !inHunk) hunks.push({ row, place: { side, index: table.cells[side][row] } });
    inHunk = side !== undefined;
  }
  return hunks;
}

/** An instruction's source file and line, where the cubin records them. */
export function sourceOf({ source }: Listing, index: number): string | undefined {
  const line = source.lines[index];
  return line ? `${source.paths[source.files[index]] || "?"}:${line}` : undefined;
}

export type Tone = "removed" | "added" | "changed" | "cosmetic";

export function toneOf(differences: number): Tone | undefined {
  if (differences & bitOf("removed")) return "removed";
  if (differences & bitOf("added")) return "added";
  return differences & realDifferences ? "changed" : differences ? "cosmetic" : undefined;
}

/** Whether so few instructions have a like partner that aligning them would only add gaps. */
export function shareLittle({ a, b, counts }: View): boolean {
  const kept = a.text.length - counts.removed - counts.changed;
  return 4 * kept < Math.min(a.text.length, b.text.length);
}
