import type { JSX } from "preact";
import { type Listing, type Side, otherSide } from "../engine/types";
import { classes, number, spellReasons } from "../model/format";
import type { Comparison } from "../model/useComparison";
import { Badge } from "./Badge";
import { MixChart, type MixRow, mixRowsOf, sizeOf } from "./MixChart";
import { useMore } from "./More";
import { Pipeline, Ring } from "./Pipeline";
import type { ViewProps } from "./Result";

const mostPipelines = 6;

/** The loops that hold no other, apart from waits. The largest come first. */
function innermostLoops({ loops }: Listing): number[] {
  const outer = new Set(loops.filter((loop) => !loop.isWait).map((loop) => loop.parent));
  return [...loops.keys()]
    .filter((index) => !loops[index].isWait && !outer.has(index))
    .sort((x, y) => sizeOf(loops[y].mix) - sizeOf(loops[x].mix));
}

const meaningsOfZero: Partial<Record<string, string>> = {
  dynamic_shared_bytes: "?",
  thread_bound: "none",
};

const spellResource = ({ key, a, b }: { key: string; a: number; b: number }) =>
  [a, b].map((amount) => (!amount && meaningsOfZero[key]) || number(amount)).join(" → ");

function Resources({ view, sides, isWide }: Comparison & { isWide: boolean }) {
  const shown = view.resources.filter(({ a, b }) => a || b);
  return (
    <section class={classes("card", isWide && "wide")}>
      <h2>Resources{sides.length > 1 && ", A → B"}</h2>
      <dl class="resources">
        {shown.map((resource) => (
          <div key={resource.key} class={classes(resource.a !== resource.b && "differs")}>
            <dt>{resource.label}</dt>
            <dd>{resource.a === resource.b ? number(resource.a) : spellResource(resource)}</dd>
          </div>
        ))}
      </dl>
      <p class="note">Dynamic shared memory counts only where a sidecar gives it.</p>
      {view.reasons.length > 0 && <h2>Changed besides the instructions</h2>}
      {view.reasons.length > 0 && (
        <ul>
          {spellReasons(view.reasons).map((reason) => (
            <li key={reason}>{reason}</li>
          ))}
        </ul>
      )}
    </section>
  );
}

function Pipelines({ listing, onJump }: { listing: Listing; onJump: (index: number) => void }) {
  const [loops, more] = useMore(innermostLoops(listing), mostPipelines, "loop");
  return (
    <>
      {loops
        .toSorted((x, y) => x - y)
        .map((loop) => (
          <Pipeline key={loop} listing={listing} index={loop} onJump={onJump} />
        ))}
      {more}
    </>
  );
}

export function Overview({ comparison, functions, navigate }: ViewProps): JSX.Element {
  const { view, conversion, sides } = comparison;
  const rows: Record<Side, MixRow[]> = { a: mixRowsOf(view.a), b: mixRowsOf(view.b) };
  const jump = (side: Side) => (index: number) => navigate({ view: "code", at: { side, index } });
  // The resources fill the gap beside a much longer side.
  const tall = sides.find((side) => rows[side].length > rows[otherSide(side)].length + 3);
  return (
    <div class="cards">
      {sides.map((side) => (
        <section key={side} class={classes("card", side === tall && "tall")}>
          <h2>
            <Badge side={side} /> Instructions by warp role and loop
          </h2>
          <MixChart rows={rows[side]} scale={[...rows.a, ...rows.b]} onJump={jump(side)} />
          {innermostLoops(view[side]).length > 0 && <h2>Pipeline of stages</h2>}
          {conversion?.side === side && conversion.entry && <Ring entry={conversion.entry} />}
          <Pipelines listing={view[side]} onJump={jump(side)} />
        </section>
      ))}
      <Resources {...comparison} isWide={!tall && sides.length > 1} />
      <section class="card wide">
        <h2>Names</h2>
        {sides.map((side) => (
          <p key={side} class="names">
            <Badge side={side} />
            {[...new Set([functions[side]?.name, functions[side]?.symbol])].map((name) => (
              <code key={name}>{name}</code>
            ))}
          </p>
        ))}
      </section>
    </div>
  );
}
