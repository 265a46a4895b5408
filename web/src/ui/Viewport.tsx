import { select } from "d3-selection";
import { type D3ZoomEvent, type ZoomTransform, zoom, zoomIdentity } from "d3-zoom";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

const margin = 16;
/** A drawing starts no smaller than this, so that it can be read. */
const legibleScale = 0.8;

interface Props {
  label: string;
  width: number;
  height: number;
  /** The point to start at. By default that is the top. */
  focus?: { x: number; y: number };
  /** The view starts there instead, and keeps it up to date. */
  place: { transform?: ZoomTransform };
  children: ComponentChildren;
}

/** A drawing that can be moved and magnified. */
export function Viewport({ label, width, height, focus, place, children }: Props): JSX.Element {
  const svg = useRef<SVGSVGElement>(null);
  const contents = useRef<SVGGElement>(null);
  const behaviour = useMemo(() => zoom<SVGSVGElement, unknown>().scaleExtent([0.001, 4]), []);
  const target = () => select(svg.current!);
  const room = () => svg.current!.getBoundingClientRect();
  const scaleFor = (w: number, h: number) =>
    Math.min(1, (room().width - 2 * margin) / w, (room().height - 2 * margin) / h);
  const show = (scale: number, x: number, y: number, top = room().height / 2) =>
    behaviour.transform(
      target(),
      zoomIdentity.translate(room().width / 2 - x * scale, top - y * scale).scale(scale),
    );

  useLayoutEffect(() => {
    behaviour.on("zoom", ({ transform }: D3ZoomEvent<SVGSVGElement, unknown>) => {
      contents.current?.setAttribute("transform", transform.toString());
      place.transform = transform;
    });
    target().call(behaviour).on("dblclick.zoom", null);
    const scale = Math.max(legibleScale, scaleFor(width, height));
    const x = width * scale <= room().width || !focus ? width / 2 : focus.x;
    const isBelow = focus && focus.y * scale > room().height - 2 * margin;
    if (place.transform) behaviour.transform(target(), place.transform);
    else if (isBelow) show(scale, x, focus.y);
    else show(scale, x, 0, margin);
  }, [place]);

  const magnify = (factor: number) => behaviour.scaleBy(target(), factor);
  const onKeyDown = (event: KeyboardEvent) => {
    const step = 80 / place.transform!.k;
    const move = (x: number, y: number) => () => behaviour.translateBy(target(), x, y);
    const action = {
      ...{ ArrowLeft: move(step, 0), ArrowRight: move(-step, 0) },
      ...{ ArrowUp: move(0, step), ArrowDown: move(0, -step) },
      ...{ "+": () => magnify(1.5), "-": () => magnify(1 / 1.5) },
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };

  return (
    <div class="viewport">
      <svg ref={svg} aria-label={label} tabindex={0} onKeyDown={onKeyDown}>
        <g ref={contents}>{children}</g>
      </svg>
      <div class="group">
        <button aria-label="Zoom in" onClick={() => magnify(1.5)}>
          +
        </button>
        <button aria-label="Zoom out" onClick={() => magnify(1 / 1.5)}>
          −
        </button>
        <button onClick={() => show(scaleFor(width, height), width / 2, height / 2)}>Fit</button>
      </div>
    </div>
  );
}
