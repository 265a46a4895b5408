// A study's timings.csv. See docs/reference/studies.md.

import { groupBy } from "../model/collections";

export const originalContender = "original";

export interface Timing {
  /** The kernel and the launch mode. */
  group: string;
  /** All that sets one measured shape apart from the others of its group. */
  shape: string;
  length: number;
  contender: string;
  microseconds: number;
}

function parseCsv(source: string): string[][] {
  const rows: string[][] = [[]];
  const field = /(?:"((?:[^"]|"")*)"|([^,\r\n"]*))(,|\r?\n|$)/y;
  while (field.lastIndex < source.length) {
    const match = field.exec(source);
    if (!match) throw new Error(`row ${rows.length} has a stray quotation mark`);
    // The apostrophe is there to keep spreadsheets from taking a name for a formula.
    rows[rows.length - 1].push((match[1]?.replaceAll('""', '"') ?? match[2]).replace(/^'/, ""));
    if (match[3] !== ",") rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

export function readTimings(source: string): Timing[] {
  const [header = [], ...rows] = parseCsv(source);
  for (const name of ["kernel", "length", "mode", "contender", "status", "mean_us"])
    if (!header.includes(name)) throw new Error(`it lacks a study's column '${name}'`);
  return rows.flatMap((row, index) => {
    const get = (name: string) => row[header.indexOf(name)] ?? "";
    if (get("status") !== "timed") return [];
    const [length, microseconds] = [Number(get("length")), Number(get("mean_us"))];
    if (![length, microseconds].every((value) => value > 0 && Number.isFinite(value)))
      throw new Error(`row ${index + 2} has no positive length and mean_us`);
    return {
      group: `${get("kernel")}, ${get("mode")} launches`,
      shape: ["grid", "batch", "heads", "key_heads", "queries", "length"].map(get).join(),
      contender: get("contender"),
      length,
      microseconds,
    };
  });
}

export interface Series {
  contender: string;
  /** By rising length. */
  points: { length: number; speedUp: number }[];
  overall: number;
}

const mean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;
const geometricMean = (cells: { speedUp: number }[]) =>
  Math.exp(mean(cells.map(({ speedUp }) => Math.log(speedUp))));

/** Each contender's speed-up over the original: a mean over processes, then geometric means. */
export function speedUps(timings: Timing[]): Series[] {
  const contenders = groupBy(timings, (timing) => timing.contender);
  const shapesOf = (contender: string) =>
    groupBy(contenders.get(contender) ?? [], (timing) => timing.shape);
  const timeOf = (runs: Timing[]) => mean(runs.map((run) => run.microseconds));
  const originals = shapesOf(originalContender);
  return [...contenders.keys()].flatMap((contender) => {
    const cells = [...shapesOf(contender)].flatMap(([shape, runs]) => {
      const original = originals.get(shape);
      return original ? { length: runs[0].length, speedUp: timeOf(original) / timeOf(runs) } : [];
    });
    if (contender === originalContender || !cells.length) return [];
    const points = [...groupBy(cells, (cell) => cell.length)]
      .map(([length, same]) => ({ length, speedUp: geometricMean(same) }))
      .sort((x, y) => x.length - y.length);
    return { contender, points, overall: geometricMean(cells) };
  });
}
