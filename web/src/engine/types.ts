// What the engine sends. An index of -1 stands for none.

import type { Remote } from "../workers/remote";

export type Side = "a" | "b";
export const sides: readonly Side[] = ["a", "b"];
export const otherSide = (side: Side): Side => (side === "a" ? "b" : "a");

export interface FunctionInfo {
  file: number;
  /** Modules of PTX count on after the images. */
  image: number;
  index: number;
  symbol: string;
  /** Demangled. */
  name: string;
  arch: string;
  isPtx: boolean;
  isSupported: boolean;
  isKernel: boolean;
  instructions: number;
}

/** As in diff/Effects.h. A mix has a count for each. */
export const categories = [
  "tensor",
  "memory",
  "special",
  "barrier",
  "arithmetic",
  "other",
] as const;
export type Mix = number[];

/** By bit, as in diff/Comparison.h. */
export const cosmeticClasses = [
  "renamed",
  "moved",
  "reordered",
  "scheduling",
  "respelled",
] as const;
export const differenceNames = [
  ...cosmeticClasses,
  ...["removed", "added", "opcode", "modifier", "immediate", "operand"],
  ...["dependency", "data", "target", "order", "wait"],
];
export const bitOf = (name: string): number => 1 << differenceNames.indexOf(name);
export const realDifferences = ~(bitOf("removed") - 1);
export type CosmeticClass = (typeof cosmeticClasses)[number];

export interface Block {
  begin: number;
  end: number;
  successors: number[];
  loop: number;
  partner: number;
  role: number;
  firstArgument: number;
  argumentCount: number;
}

export interface Role {
  name: string;
  registers: number;
  mix: Mix;
}

export interface Stage {
  kind: "wait" | "signal" | "product" | "special" | "copy" | "memory" | "arithmetic";
  first: number;
  count: number;
  mnemonics: Record<string, number>;
}

export interface Loop {
  header: number;
  parent: number;
  depth: number;
  role: number;
  isWait: boolean;
  blocks: number[];
  mix: Mix;
  stages: Stage[];
}

/** One function. It comes in columns, which parse much faster than an object for each line. */
export interface Listing {
  // For each instruction.
  text: string[];
  control: string[];
  category: number[];
  differences: number[];
  realPorts: number[];
  cosmeticPorts: number[];
  partners: number[];
  references: Partial<Record<number, string>>;
  /** Runs of port, begin, end. Those of line i lie between starts i and i + 1. */
  operands: number[];
  operandStarts: number[];
  /** Runs of begin, end, kind, count, and that many values. */
  registers: number[];
  registerStarts: number[];

  /** For each value, the instruction that writes it. */
  writers: number[];
  /** For the values that merge others, or that keep another where a guard fails. */
  incoming: Partial<Record<number, number[]>>;

  /** For each instruction, a line or 0, and a place in `paths`. Both are empty without a table. */
  source: { lines: number[]; files: number[]; paths: string[]; problem?: string };

  blocks: Block[];
  roles: Role[];
  loops: Loop[];
}

export type Rows = Record<Side, number[]>;

type Counts = Record<"same" | "changed" | "removed" | "added" | CosmeticClass, number>;

export interface Verdict {
  verdict: "identical" | "rearranged" | "changed" | "removed" | "added" | "declined";
  /** What changed besides instructions, or why the pair was declined. */
  reasons: string[];
  counts?: Counts;
}

/** With each side's resources by their keys, as far as they are known. */
export type Summary = Verdict & Record<Side, Partial<Record<string, number>>>;

export interface PtxView extends Verdict {
  ptx: (Partial<Record<Side, string>> & { differences: number })[];
}

export interface View extends Verdict, Record<Side, Listing> {
  counts: Counts;
  resources: { key: string; label: string; a: number; b: number }[];
  /** As in diff/Rows.h. */
  pairedRows: Rows;
  orderedRows: Rows;
  /** For each value of B, the same one in A. */
  valuesInA: number[];
}

export interface Launch {
  threads: number;
  dynamicSharedBytes: number;
}

export interface Choice {
  info: FunctionInfo;
  launch?: Launch;
}

/** A function's file, image and index. */
export type Id = [number, number, number];
export const idOf = ({ file, image, index }: FunctionInfo): Id => [file, image, index];
/** A's function and B's. */
export type Pairing = [Id | null, Id | null];

/** What `resass diff` is given for one side: whole files, or `--image`, perhaps with `--kernel`. */
export type Argument = { files: number[] } | { id: Id; isNamed: boolean };

/**
 * What the worker offers. Large results are JSON text, which crosses faster than objects. Long work
 * is done for a moment at a time, so that other calls can come in between.
 */
export interface Calls {
  /** Returns the number of images. */
  open(file: number, contents: Blob): number;
  /** Begins to copy it, so that it can still be read after it has been overwritten. */
  keep(file: number): void;
  close(file: number): void;
  /** Lists images from `first` on. */
  list(file: number, first: number, last: number): { functions: FunctionInfo[]; next: number };
  image(file: number, image: number): Uint8Array<ArrayBuffer>;
  /** A `View` or a `PtxView`. */
  compare(a: Choice, b: Choice): string;
  /** Of the first pairs. */
  summarize(pairs: Pairing[]): Summary[];
  /** Returns the job. */
  startJob(a: Argument, b: Argument): number;
  /** Parts of the report, or else arrays of `Pairing`. There are none at the end. */
  continueJob(job: number, isReport: boolean): string[];
  endJob(job: number): void;
}

export type Engine = Remote<Calls>;
