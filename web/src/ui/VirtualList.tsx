import {
  Virtualizer,
  elementScroll,
  observeElementOffset,
  observeElementRect,
} from "@tanstack/virtual-core";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

interface Props {
  label: string;
  count: number;
  rowHeight: number;
  renderRow: (row: number) => ComponentChildren;
  /** Each new object brings its row into view. */
  reveal?: { row: number };
  /** The list starts there, and keeps it up to date. */
  place?: { top?: number };
  /** Selects the clipped texts of the rows. Scrolling sideways moves them all, by `--shift`. */
  shifted?: string;
}

/** The most that is cut off any of the texts seen so far, in pixels. */
function useOverhang(list: { current: HTMLElement | null }, selector?: string): number {
  const [overhang, setOverhang] = useState(0);
  // Measuring would slow scrolling, so it waits for a pause.
  useEffect(() => {
    const measure = () => {
      const texts = [...list.current!.querySelectorAll(selector!)];
      const range = new Range();
      const cuts = texts.map((text) => {
        range.selectNodeContents(text);
        return range.getBoundingClientRect().width - text.getBoundingClientRect().width;
      });
      setOverhang((known) => Math.ceil(Math.max(known, ...cuts)));
    };
    const timer = selector && setTimeout(() => list.current && measure(), 100);
    return () => clearTimeout(timer);
  });
  return overhang;
}

/** A list that holds only the rows in view. */
export function VirtualList(props: Props): JSX.Element {
  const { label, count, rowHeight, renderRow, reveal, place, shifted } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const [, setRevision] = useState(0);
  const virtualizer = useMemo(
    () =>
      new Virtualizer<HTMLDivElement, Element>({
        count,
        overscan: 12,
        estimateSize: () => rowHeight,
        getScrollElement: () => scroller.current,
        initialOffset: place?.top ?? 0,
        onChange: () => setRevision((revision) => revision + 1),
        scrollToFn: elementScroll,
        observeElementRect,
        observeElementOffset,
      }),
    [rowHeight],
  );
  virtualizer.setOptions({ ...virtualizer.options, count });
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());
  const overhang = useOverhang(scroller, shifted);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!reveal || !element) return;
    const top = reveal.row * rowHeight;
    if (top < element.scrollTop || top + rowHeight > element.scrollTop + element.clientHeight)
      element.scrollTop = top - element.clientHeight / 3;
  }, [reveal, rowHeight]);

  const onScroll = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    if (place) place.top = currentTarget.scrollTop;
    if (overhang) currentTarget.style.setProperty("--shift", `${currentTarget.scrollLeft}px`);
  };
  const size = { width: `calc(100% + ${overhang}px)`, height: `${virtualizer.getTotalSize()}px` };
  return (
    <div
      class="virtual"
      ref={scroller}
      role="group"
      aria-label={label}
      tabIndex={0}
      onScroll={onScroll}
    >
      <div style={size}>
        <div style={{ width: `calc(100% - ${overhang}px)` }}>
          {virtualizer.getVirtualItems().map(({ index, start }) => (
            <div key={index} class="row" style={{ top: `${start}px`, height: `${rowHeight}px` }}>
              {renderRow(index)}
            </div>
          ))}
        </div>
      </div>
    </div>
  );
}
