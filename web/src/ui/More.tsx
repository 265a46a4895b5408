import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { counted } from "../model/format";

/** The first of a long list's items, and if that isn't all, a button that shows the rest. */
export function useMore<T>(items: T[], most: number, noun: string): [T[], JSX.Element?] {
  const [isWhole, setWhole] = useState(false);
  if (isWhole || items.length <= most) return [items];
  return [
    items.slice(0, most),
    <button class="plain more" onClick={() => setWhole(true)}>
      Show {counted(items.length - most, `more ${noun}`)}
    </button>,
  ];
}
