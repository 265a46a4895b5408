import {
  Virtualizer,
  elementScroll,
  observeElementOffset,
  observeElementRect,
} from "@tanstack/virtual-core";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

interface Props {
  label: string;
  count: number;
  rowHeight: number;
  renderRow: (row: number) => ComponentChildren;
  /** Each new object brings its row into view. */
  reveal?: { row: number };
}

/** A list that holds only the rows in view. */
export function VirtualList({ label, count, rowHeight, renderRow, reveal }: Props): JSX.Element {
  const scroller = useRef<HTMLDivElement>(null);
  const [, setRevision] = useState(0);
  const virtualizer = useMemo(
    () =>
      new Virtualizer<HTMLDivElement, Element>({
        count,
        overscan: 12,
        estimateSize: () => rowHeight,
        getScrollElement: () => scroller.current,
        initialOffset: () => scroller.current?.scrollTop ?? 0,
        onChange: () => setRevision((revision) => revision + 1),
        scrollToFn: elementScroll,
        observeElementRect,
        observeElementOffset,
      }),
    [count, rowHeight],
  );
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!reveal || !element) return;
    const top = reveal.row * rowHeight;
    if (top < element.scrollTop || top + rowHeight > element.scrollTop + element.clientHeight)
      element.scrollTop = top - element.clientHeight / 3;
  }, [reveal, rowHeight]);

  return (
    <div class="virtual" ref={scroller} role="group" aria-label={label} tabIndex={0}>
      <div style={{ height: `${virtualizer.getTotalSize()}px` }}>
        {virtualizer.getVirtualItems().map(({ index, start }) => (
          <div key={index} class="row" style={{ top: `${start}px`, height: `${rowHeight}px` }}>
            {renderRow(index)}
          </div>
        ))}
      </div>
    </div>
  );
}
