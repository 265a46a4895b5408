import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { counted, number } from "../model/format";

export function useKeys(actions: Partial<Record<string, () => void>>): void {
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const isTyping =
        event.target instanceof Element && event.target.closest("dialog, input, select");
      if (!isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) actions[event.key]?.();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}

interface Props {
  count: number;
  /** -1 before the first. */
  current: number;
  /** The verdict, which may have other grounds than instructions. */
  isChanged?: boolean;
  next: () => void;
  previous: () => void;
}

/** Goes from change to change. */
export function Stepper({ count, current, isChanged, next, previous }: Props): JSX.Element {
  return (
    <div class="group" role="group" aria-label="Changes">
      <button onClick={previous} disabled={!count} title="Previous change (p)">
        ↑
      </button>
      <button onClick={next} disabled={!count} title="Next change (n)">
        ↓
      </button>
      <span class="position" role="status">
        {current >= 0 && `${number(current + 1)} of `}
        {!count && isChanged ? "No instruction changed" : counted(count, "change")}
      </span>
    </div>
  );
}
