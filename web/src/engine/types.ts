// What the engine sends. An index of -1 stands for none.

export type Side = "a" | "b";
export const sides: readonly Side[] = ["a", "b"];
export const otherSide = (side: Side): Side => (side === "a" ? "b" : "a");

export interface FunctionInfo {
  file: number;
  image: number;
  index: number;
  symbol: string;
  /** Demangled. */
  name: string;
  arch: string;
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
export const cosmeticClasses = ["renamed", "moved", "reordered", "scheduling", "respelled"] as const;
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
  /** For the values that merge others. */
  incoming: Partial<Record<number, number[]>>;

  blocks: Block[];
  roles: Role[];
  loops: Loop[];
}

export type Rows = Record<Side, number[]>;

export interface View extends Record<Side, Listing> {
  verdict: "identical" | "rearranged" | "changed";
  parametersDiffer: boolean;
  counts: Record<"same" | "changed" | "removed" | "added" | CosmeticClass, number>;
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

/** What the worker offers. Large results are JSON text, which crosses faster than objects. */
export interface Calls {
  /** Returns the number of images. */
  open(file: number, contents: Blob): number;
  /** Lists images from `first` on, for a moment. */
  list(file: number, first: number, last: number): { functions: FunctionInfo[]; next: number };
  image(file: number, image: number): Uint8Array<ArrayBuffer>;
  compare(a: Choice, b: Choice): string;
  report(a: Choice, b: Choice): string;
}

export interface Request {
  id: number;
  name: keyof Calls;
  parameters: unknown[];
}

export interface Reply {
  id: number;
  value?: unknown;
  error?: string;
}
