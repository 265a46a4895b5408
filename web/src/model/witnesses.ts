// Which instructions of a conversion and of its original stand for each other.

import { type Side, type View, otherSide } from "../engine/types";
import type { Conversion } from "./conversion";
import { mnemonicOf } from "./format";
import { type Op, covers, indicesIn } from "../files/published";

export interface Witnesses {
  side: Side;
  /** In address order. */
  lines: number[];
  /** The ops of the tile program through which they belong together. */
  ops: string[];
}

const flatten = (ops: Op[]): Op[] => ops.flatMap((op) => [op, ...flatten(op.body ?? [])]);

/** For a linked conversion, the function that finds an instruction's witnesses on the other side. */
export function witnessFinder(
  view: View,
  { side: converted, receipt, entry }: Conversion,
): (side: Side, index: number) => Witnesses {
  const original = view[otherSide(converted)].text;
  const ops = flatten(receipt.witnesses);

  // An op inside a map names the instruction of one element, and the map those of all elements.
  const withOtherElements = (index: number) =>
    ops
      .filter(({ body }) => body?.some((inner) => !inner.body && covers(inner.instructions, index)))
      .flatMap(({ instructions }) => indicesIn(instructions, original.length))
      .filter((other) => mnemonicOf(original[other]) === mnemonicOf(original[index]));

  const links = (receipt.origins ?? []).map(({ witnesses, entries }) => {
    const named = indicesIn(witnesses, original.length);
    return {
      inOriginal: named.length === 1 ? [named[0], ...withOtherElements(named[0])] : named,
      generated: indicesIn(entries.get(entry!.symbol) ?? [], view[converted].text.length),
    };
  });

  return (side, index) => {
    const isConverted = side === converted;
    const found = links.filter((link) =>
      link[isConverted ? "generated" : "inOriginal"].includes(index),
    );
    const lines = found.flatMap((link) => link[isConverted ? "inOriginal" : "generated"]);
    const behind = ops.filter((op) => covers(op.instructions, isConverted ? lines[0] : index));
    const whole = behind.filter(({ op }) => op.startsWith("tile."));
    return {
      side: otherSide(side),
      lines: [...new Set(lines)].sort((x, y) => x - y),
      ops: [...new Set((whole.length ? whole : behind).map(({ op }) => op))],
    };
  };
}

/** The witness to show first: one of the instruction's own kind, if there is one. */
export function closestWitness(view: View, index: number, { side, lines }: Witnesses): number {
  const [own, other] = [view[otherSide(side)], view[side]];
  return (
    lines.find((line) => mnemonicOf(other.text[line]) === mnemonicOf(own.text[index])) ??
    lines.find((line) => other.category[line] === own.category[index]) ??
    lines.at(0) ??
    -1
  );
}
