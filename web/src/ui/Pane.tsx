import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { otherSide } from "../engine/types";
import type { Place } from "../model/link";
import { placeOf } from "../model/places";
import { type Table, emptyCell, headedBlock, toneOf } from "../model/table";
import { Badge } from "./Badge";
import { Heading, Line, type Scene } from "./Line";
import { VirtualList } from "./VirtualList";

const rowHeight = 20;
const contextRows = 10;
/** The map beside the scroll bar has this many steps. */
const mapSteps = 240;

interface Props {
  table: Table;
  scene: Scene;
  /** Names the pane among those whose scrolling is remembered. */
  name: string;
  /** The row to show the first time. */
  firstRow: number;
}

/** The selected line, or in the other pane what stands for it there. */
function placeToShow({ sides }: Table, { at, counterpart = -1 }: Scene): Place | undefined {
  if (!at || sides.includes(at.side)) return at;
  return counterpart < 0 ? undefined : { side: otherSide(at.side), index: counterpart };
}

function Minimap({
  table,
  scene,
  onJump,
}: Pick<Props, "table" | "scene"> & { onJump: (row: number) => void }) {
  const { view, mask, lit, traced } = scene;
  const stepOf = (row: number) => Math.floor((row * mapSteps) / Math.max(table.length, 60));
  const path = (steps: Iterable<number>, x: number, width: number) =>
    [...new Set(steps)].map((step) => `M${x} ${step}h${width}v1.4h-${width}z`).join("");

  const tones = useMemo(() => {
    const steps = new Map<string, Set<number>>();
    for (const side of table.sides)
      view[side].differences.forEach((differences, index) => {
        const tone = toneOf(differences & mask);
        if (tone)
          steps.set(tone, (steps.get(tone) ?? new Set()).add(stepOf(table.rowOf[side][index])));
      });
    return [...steps].map(([tone, each]) => <path key={tone} class={tone} d={path(each, 0, 4)} />);
  }, [table, view, mask]);
  const marked = [
    lit,
    traced && { side: traced.side, lines: [...traced.definitions, ...traced.uses] },
  ].flatMap((each) =>
    each && table.sides.includes(each.side)
      ? [...each.lines].map((index) => stepOf(table.rowOf[each.side][index]))
      : [],
  );

  return (
    <svg
      class="minimap"
      viewBox={`0 0 12 ${mapSteps}`}
      preserveAspectRatio="none"
      aria-hidden
      onClick={({ currentTarget, clientY }) => {
        const { top, height } = currentTarget.getBoundingClientRect();
        onJump(Math.floor(((clientY - top) / height) * table.length));
      }}
    >
      {tones}
      <path class="lit" d={path(marked, 5, 7)} />
    </svg>
  );
}

export function Pane({ table, scene, name, firstRow }: Props): JSX.Element {
  const place = placeOf<{ top: number }>(name);
  place.top ??= Math.max(0, firstRow - contextRows) * rowHeight;
  const [reveal, setReveal] = useState<{ row: number }>();
  const show = (line?: Place) => {
    if (line && table.sides.includes(line.side))
      setReveal({ row: table.rowOf[line.side][line.index] });
  };
  useLayoutEffect(() => show(placeToShow(table, scene)), [table, scene.at]);
  useLayoutEffect(() => show(scene.visited), [scene.visited]);

  // Preact skips a row whose elements it has seen, so scrolling builds only the new ones.
  const rows = useMemo(() => new Map<number, JSX.Element[]>(), [table, scene]);
  const renderRow = (row: number) => {
    if (rows.size > 1000) rows.clear();
    const cells =
      rows.get(row) ??
      table.sides.map((side) => {
        const cell = table.cells[side][row];
        if (cell === emptyCell) return <div key={side} class="line gap" />;
        let above = row - 1;
        while (table.cells[side][above] === emptyCell) above--;
        if (cell >= 0)
          return (
            <Line
              key={side}
              scene={scene}
              side={side}
              index={cell}
              above={table.cells[side][above]}
            />
          );
        return <Heading key={side} scene={scene} side={side} index={headedBlock(cell)} />;
      });
    rows.set(row, cells);
    return cells;
  };

  return (
    <div class="pane">
      <VirtualList
        label={`Code of ${table.sides.join(" and ").replace(/\b[ab]\b/g, (it) => it.toUpperCase())}`}
        count={table.length}
        rowHeight={rowHeight}
        reveal={reveal}
        place={place}
        shifted=".line .text"
        renderRow={renderRow}
      />
      {table.sides.length === 1 && <Badge side={table.sides[0]} />}
      <Minimap table={table} scene={scene} onJump={(row) => setReveal({ row })} />
    </div>
  );
}
