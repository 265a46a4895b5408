import type { ZoomTransform } from "d3-zoom";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Listing, type Side, categories } from "../engine/types";
import { addressOf, classes, counted, messageOf, number } from "../model/format";
import { blocksToDraw, drawGraph } from "../model/graph";
import { placeOf } from "../model/places";
import { toneOf, visibleMask } from "../model/table";
import type { Box, Drawing } from "../workers/layout";
import { Badge } from "./Badge";
import type { ViewProps } from "./Result";
import { Viewport } from "./Viewport";

function BlockNode(props: {
  listing: Listing;
  box: Box;
  mask: number;
  isSelected: boolean;
  onJump: () => void;
}) {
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
      class={classes(
        "block",
        partner >= 0 && tone && tone !== "cosmetic" ? "changed" : tone,
        props.isSelected && "selected",
      )}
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
  const place = placeOf<{ drawing: Drawing; transform: ZoomTransform }>(
    `graph ${comparison.key} ${side}`,
  );
  const [{ drawing, error }, setDrawn] = useState<{ drawing?: Drawing; error?: string }>(place);
  useEffect(() => {
    if (drawing) return;
    const controller = new AbortController();
    drawGraph(listing, controller.signal).then(
      (drawing) => setDrawn({ drawing: (place.drawing = drawing) }),
      (error) => setDrawn({ error: `The graph was not drawn: ${messageOf(error)}.` }),
    );
    return () => controller.abort();
  }, [place]);
  const at = link.at?.side === side ? link.at.index : -1;
  const selected = listing.blocks.findIndex(({ begin, end }) => begin <= at && at < end);
  const first = drawing?.blocks.find(({ index }) => listing.blocks[index].begin === 0);
  const focus = drawing?.blocks.find(({ index }) => index === selected) ?? first;
  const arrow = `url(#arrow-${side})`;

  return (
    <section class="card">
      <h2>
        <Badge side={side} /> {counted(blocksToDraw(listing).length, "block")},{" "}
        {counted(listing.loops.filter((loop) => !loop.isWait).length, "loop")}
      </h2>
      {!drawing && <p class="note">{error ?? "Laying out…"}</p>}
      {drawing && (
        <Viewport
          label="Control-flow graph"
          width={drawing.width}
          height={drawing.height}
          focus={focus && { x: focus.x + focus.width / 2, y: focus.y + focus.height }}
          place={place}
        >
          <marker
            id={`arrow-${side}`}
            viewBox="0 0 6 6"
            refX={6}
            refY={3}
            markerWidth={5}
            markerHeight={5}
            orient="auto-start-reverse"
          >
            <path d="M0 0L6 3L0 6z" />
          </marker>
          {drawing.loops.map(({ index, ...box }) => (
            <g key={index} class="loop">
              <rect {...box} rx={8} />
              <text x={box.x + 6} y={box.y + 13}>
                loop {addressOf(listing.blocks[listing.loops[index].header].begin)}
              </text>
            </g>
          ))}
          {drawing.edges.map(({ path, isBack }, index) =>
            isBack ? (
              <path key={index} class="edge back" d={path} marker-start={arrow} />
            ) : (
              <path key={index} class="edge" d={path} marker-end={arrow} />
            ),
          )}
          {drawing.blocks.map((box) => (
            <BlockNode
              key={box.index}
              listing={listing}
              box={box}
              mask={visibleMask(link.shown)}
              isSelected={box.index === selected}
              onJump={() =>
                navigate({ view: "code", at: { side, index: listing.blocks[box.index].begin } })
              }
            />
          ))}
        </Viewport>
      )}
    </section>
  );
}

const frames = {
  changed: "changed",
  removed: "only in A",
  added: "only in B",
  same: "no real change",
};

export function GraphView(props: ViewProps): JSX.Element {
  return (
    <>
      <p class="legend" role="group" aria-label="Legend">
        {Object.entries(frames).map(([tone, label]) => (
          <span key={tone} class={`frame ${tone}`}>
            {label}
          </span>
        ))}
        <span class="box">loop</span>
        <span class="return">back edge</span>
        {categories.map((name) => (
          <span key={name} class={name}>
            {name}
          </span>
        ))}
        <small>
          A block has its address, size and mix. Drag to move, scroll to zoom, click for the code.
        </small>
      </p>
      <div class="graphs">
        {props.comparison.sides.map((side) => (
          <FunctionGraph key={side} side={side} {...props} />
        ))}
      </div>
    </>
  );
}
