import type { JSX } from "preact";
import { type Listing, type Side, type View, otherSide, sides } from "../engine/types";
import { classes, number } from "../model/format";
import { MixChart, type MixRow, mixRowsOf } from "./MixChart";
import { Pipeline, Ring } from "./Pipeline";
import type { ViewProps } from "./Result";

const mostPipelines = 6;

/** The largest loops that hold no other, apart from waits. They are in address order. */
function innermostLoops({ loops }: Listing): number[] {
  const outer = new Set(loops.filter((loop) => !loop.isWait).map((loop) => loop.parent));
  const size = (index: number) => loops[index].mix.reduce((sum, count) => sum + count);
  return [...loops.keys()]
    .filter((index) => !loops[index].isWait && !outer.has(index))
    .sort((x, y) => size(y) - size(x))
    .slice(0, mostPipelines)
    .sort((x, y) => x - y);
}

const meaningsOfZero: Partial<Record<string, string>> = {
  dynamic_shared_bytes: "?",
  thread_bound: "none",
};
const spell = (key: string, amount: number) => (!amount && meaningsOfZero[key]) || number(amount);

function Resources({ view, isWide }: { view: View; isWide: boolean }) {
  const shown = view.resources.filter(({ a, b }) => a || b);
  return (
    <section class={classes("card", isWide && "wide")}>
      <h2>Resources, A → B</h2>
      <dl class="resources">
        {shown.map(({ key, label, a, b }) => (
          <div key={key} class={classes(a !== b && "differs")}>
            <dt>{label}</dt>
            <dd>{a === b ? number(a) : `${spell(key, a)} → ${spell(key, b)}`}</dd>
          </div>
        ))}
      </dl>
      <p class="note">
        {view.parametersDiffer && "The parameters are laid out differently. "}
        Dynamic shared memory counts only where a sidecar gives it.
      </p>
    </section>
  );
}

export function Overview({ comparison, navigate }: ViewProps): JSX.Element {
  const { view, conversion } = comparison;
  const rows: Record<Side, MixRow[]> = { a: mixRowsOf(view.a), b: mixRowsOf(view.b) };
  const jump = (side: Side) => (index: number) => navigate({ view: "code", at: { side, index } });
  // The resources fill the gap beside a much longer side.
  const tall = sides.find((side) => rows[side].length > rows[otherSide(side)].length + 3);
  return (
    <div class="cards">
      {sides.map((side) => {
        const loops = innermostLoops(view[side]);
        return (
          <section key={side} class={classes("card", side === tall && "tall")}>
            <h2>
              <b class={`badge ${side}`}>{side.toUpperCase()}</b> Instructions by warp role and loop
            </h2>
            <MixChart rows={rows[side]} scale={[...rows.a, ...rows.b]} onJump={jump(side)} />
            {loops.length > 0 && <h2>Pipeline of stages</h2>}
            {conversion?.side === side && <Ring entry={conversion.entry} />}
            {loops.map((loop) => (
              <Pipeline key={loop} listing={view[side]} index={loop} onJump={jump(side)} />
            ))}
          </section>
        );
      })}
      <Resources view={view} isWide={!tall} />
    </div>
  );
}
