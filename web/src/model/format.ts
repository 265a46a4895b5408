import type { Verdict } from "../engine/types";

export const instructionBytes = 16;

/** An instruction's address, as `resass disasm` shows it. */
export const addressOf = (index: number): string =>
  (index * instructionBytes).toString(16).padStart(4, "0");

const grouped = new Intl.NumberFormat("en-US");
export const number = (value: number): string => grouped.format(value);

export const counted = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

/** Joins the class names that are there. */
export const classes = (...names: (string | false | undefined)[]): string =>
  names.filter(Boolean).join(" ");

export const mnemonicOf = (text: string): string => /^(?:@\S+ )?(\w*)/.exec(text)![1];

export const capitalized = (text: string): string => text[0].toUpperCase() + text.slice(1);

const verdictLabels: Partial<Record<string, string>> = {
  rearranged: "No real change",
  removed: "Only in A",
  added: "Only in B",
};
export const verdictLabel = (verdict: string): string =>
  verdictLabels[verdict] ?? capitalized(verdict);

export const spellReasons = (reasons: string[]): string[] =>
  reasons.map((reason) => reason.replace(" -> ", " → "));

/** All that a verdict rests on. */
export function groundsOf({ counts, reasons }: Verdict): { tone: string; text: string }[] {
  const tones = (["changed", "removed", "added"] as const).filter((tone) => counts?.[tone]);
  return [
    ...tones.map((tone) => ({ tone, text: `${number(counts![tone])} ${tone}` })),
    ...spellReasons(reasons).map((text) => ({ tone: "changed", text })),
  ];
}
