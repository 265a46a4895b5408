import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { type Listing, type Side, categories, sides } from "../engine/types";
import { addressOf, counted, messageOf, number } from "../model/format";
import type { Box, Drawing } from "../model/graph";
import { toneOf, visibleMask } from "../model/table";
import type { ViewProps } from "./Result";

/** Layout takes seconds beyond this, so a larger function is drawn in parts. */
const blocksInPart = 150;
/** A drawing shrinks to fit as far as this, and then scrolls. */
const smallestScale = 0.6;

/** A line through the points, with its corners rounded. */
function curve(points: { x: number; y: number }[]): string {
  return points
    .map(({ x, y }, i) => {
      const next = points.at(i + 1);
      if (i === 0 || !next) return `${i ? "L" : "M"}${x} ${y}`;
      return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
    })
    .join("");
}

function BlockNode(props: { listing: Listing; box: Box; mask: number; onJump: () => void }) {
  const { listing, box } = props;
  const { begin, end, partner } = listing.blocks[box.index];
  const differences = listing.differences.slice(begin, end).map((each) => each & props.mask);
  const all = differences.reduce((union, each) => union | each, 0);
  const tone = toneOf(all);
  const kinds = listing.category.slice(begin, end);
  let x = 6;
  const bars = categories.map((name, category) => {
    const width = ((box.width - 12) * kinds.filter((it) => it === category).length) / kinds.length;
    x += width;
    return (
      width > 0 && <rect key={name} class={name} x={x - width} y={22} width={width} height={5} />
    );
  });
  return (
    <g
      class={`block ${partner >= 0 && tone && tone !== "cosmetic" ? "changed" : (tone ?? "")}`}
      transform={`translate(${box.x} ${box.y})`}
      role="link"
      tabindex={0}
      onClick={props.onJump}
      onKeyDown={({ key }) => key === "Enter" && props.onJump()}
    >
      <title>
        {`${counted(end - begin, "instruction")}, of which ${differences.filter(Boolean).length} differ`}
      </title>
      <rect class="frame" width={box.width} height={box.height} rx={5} />
      <text x={6} y={15}>
        {addressOf(begin)}
      </text>
      <text class="size" x={box.width - 6} y={15} text-anchor="end">
        {number(end - begin)}
      </text>
      {bars}
    </g>
  );
}

function FunctionGraph({ comparison, link, navigate, side }: ViewProps & { side: Side }) {
  const listing = comparison.view[side];
  const parts = useMemo(() => {
    const reached = new Set(
      listing.blocks.flatMap((it, i) => it.successors.filter((to) => to !== i)),
    );
    // The branch to itself and the padding that end a function are left out.
    const all = [...listing.blocks.keys()].filter((index) => {
      const { begin, end, successors } = listing.blocks[index];
      const isPadding = successors.includes(index) || listing.text[begin] === "NOP";
      return end > begin && (begin === 0 || reached.has(index) || !isPadding);
    });
    return Array.from({ length: Math.ceil(all.length / blocksInPart) }, (_, part) =>
      all.slice(part * blocksInPart, (part + 1) * blocksInPart),
    );
  }, [listing]);
  const [part, setPart] = useState(0);
  const shown = parts.at(part) ?? parts.at(0);

  const [drawn, setDrawn] = useState<{ shown?: number[]; drawing?: Drawing; error?: string }>({});
  useEffect(() => {
    if (!shown) return;
    import("../model/graph")
      .then(({ drawGraph }) => setDrawn({ shown, drawing: drawGraph(listing, shown) }))
      .catch((error) => setDrawn({ shown, error: `The layout failed: ${messageOf(error)}` }));
  }, [listing, shown]);
  const { drawing, error } = drawn.shown === shown ? drawn : {};
  const start = (block: number) => addressOf(listing.blocks[block].begin);

  return (
    <section class="card">
      <h2>
        <b class={`badge ${side}`}>{side.toUpperCase()}</b> {counted(parts.flat().length, "block")},{" "}
        {counted(listing.loops.filter((loop) => !loop.isWait).length, "loop")}
        {parts.length > 1 && (
          <select
            aria-label="Part"
            onChange={(event) => setPart(event.currentTarget.selectedIndex)}
          >
            {parts.map(([first], index) => (
              <option key={first} selected={index === part}>
                from {start(first)}
              </option>
            ))}
          </select>
        )}
      </h2>
      <div class="canvas">
        {!drawing && <p class="note">{error ?? (shown ? "Laying out…" : "It has no code.")}</p>}
        {drawing && (
          <svg
            viewBox={`0 0 ${drawing.width} ${drawing.height}`}
            style={{
              maxWidth: `${drawing.width}px`,
              minWidth: `${drawing.width * smallestScale}px`,
            }}
            aria-label="Control-flow graph"
          >
            <marker
              id={`arrow-${side}`}
              viewBox="0 0 6 6"
              refX={6}
              refY={3}
              markerWidth={5}
              markerHeight={5}
              orient="auto"
            >
              <path d="M0 0L6 3L0 6z" />
            </marker>
            {drawing.loops.map(({ index, ...box }) => (
              <g key={index} class="loop">
                <rect {...box} rx={8} />
                <text x={box.x + 6} y={box.y + 11}>
                  loop {start(listing.loops[index].header)}
                </text>
              </g>
            ))}
            {drawing.edges.map(({ points, isBack }, index) => (
              <path
                key={index}
                class={isBack ? "edge back" : "edge"}
                d={curve(points)}
                marker-end={`url(#arrow-${side})`}
              />
            ))}
            {drawing.blocks.map((box) => (
              <BlockNode
                key={box.index}
                listing={listing}
                box={box}
                mask={visibleMask(link.shown)}
                onJump={() =>
                  navigate({ view: "code", at: { side, index: listing.blocks[box.index].begin } })
                }
              />
            ))}
          </svg>
        )}
      </div>
    </section>
  );
}

export function GraphView(props: ViewProps): JSX.Element {
  return (
    <div class="cards">
      <p class="legend wide">
        {categories.map((name) => (
          <span key={name} class={name}>
            {name}
          </span>
        ))}
      </p>
      {sides.map((side) => (
        <FunctionGraph key={side} side={side} {...props} />
      ))}
    </div>
  );
}
