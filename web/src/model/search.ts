// Finding functions by what the user types or pastes.

import type { FunctionInfo } from "../engine/types";

const texts = new WeakMap<FunctionInfo, string>();

function textOf(info: FunctionInfo): string {
  const text = texts.get(info) ?? `${info.name} ${info.symbol} ${info.arch}`.toLowerCase();
  texts.set(info, text);
  return text;
}

/** Demanglers differ in their spaces. */
const squeezed = (text: string) => text.replace(/\s+/g, "");

/**
 * Returns how well a function fits: 3 if the query is its whole name, 2 if the query occurs in one
 * piece, 1 if each word occurs in the name, the symbol, the architecture or `also`, and else 0.
 * Instances of a template have the same words, so only the first two can tell them apart.
 */
export function searcher(query: string): (info: FunctionInfo, also?: string) => number {
  const [whole, phrase] = [squeezed(query), query.trim().toLowerCase()];
  const words = [...new Set(phrase.split(/[\s<>]+/))];
  return (info, also = "") => {
    if (!whole) return 1;
    const text = textOf(info);
    if (!words.every((word) => text.includes(word) || also.includes(word))) return 0;
    const isWhole = (name: string) => name.length <= 2 * whole.length && squeezed(name) === whole;
    return isWhole(info.name) || isWhole(info.symbol) ? 3 : text.includes(phrase) ? 2 : 1;
  };
}

/** Instances of one template differ only deep inside, so a name that is too long keeps that part. */
export function abbreviate(name: string, room: number, neighbours: (string | undefined)[]): string {
  const [head, context] = [Math.min(32, room >> 2), 12];
  if (name.length <= room) return name;
  const shared = Math.max(
    ...neighbours.map((other = "") => {
      let length = 0;
      while (other !== name && length < name.length && name[length] === other[length]) length++;
      return length;
    }),
  );
  if (shared < room - context) return name;
  const tail = name.length - (room - head - 1);
  return `${name.slice(0, head)}…${name.slice(Math.min(shared - context, tail))}`;
}
