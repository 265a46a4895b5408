import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PtxView } from "../engine/types";
import { classes } from "../model/format";
import { toneOf } from "../model/table";
import type { Comparison } from "../model/useComparison";
import { signs } from "./Line";
import { Stepper, useKeys } from "./Stepper";
import { VirtualList } from "./VirtualList";

/** Two functions of PTX, line by line. They have no other views. */
export function PtxCode({
  view: { ptx },
  sides,
}: Pick<Comparison<PtxView>, "view" | "sides">): JSX.Element {
  const starts = [...ptx.keys()].filter(
    (row) => ptx[row].differences && !ptx[row - 1]?.differences,
  );
  const [reveal, setReveal] = useState<{ row: number }>();
  const current = starts.indexOf(reveal?.row ?? -1);
  const goTo = (index: number) =>
    starts.length && setReveal({ row: starts.at(index % starts.length)! });
  const [next, previous] = [() => goTo(current + 1), () => goTo(Math.max(current, 0) - 1)];
  useKeys({ n: next, p: previous });

  const renderRow = (row: number) =>
    sides.map((side) => {
      const [text, tone] = [ptx[row][side], toneOf(ptx[row].differences)];
      if (text === undefined) return <div key={side} class="line gap" />;
      return (
        <div key={side} class={classes("line", side, tone, row === reveal?.row && "selected")}>
          <span class="sign">{tone && signs[tone]}</span>
          <span class="text">{text}</span>
        </div>
      );
    });
  return (
    <main class="code">
      <div class="toolbar">
        <Stepper count={starts.length} {...{ current, next, previous }} />
        <span class="group position">
          PTX is compared as text, apart from the compiler's names.
        </span>
      </div>
      <div class="panes aligned">
        <VirtualList
          label="PTX"
          count={ptx.length}
          rowHeight={20}
          shifted=".line .text"
          {...{ reveal, renderRow }}
        />
      </div>
    </main>
  );
}
