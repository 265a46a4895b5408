// What stands above and below the table of functions.

import type { JSX } from "preact";
import { sides } from "../engine/types";
import type { Workspace } from "../files/workspace";
import { groundsOf, number, verdictLabel } from "../model/format";
import { verdictOf, verdicts } from "../model/functions";
import type { Row, Survey } from "../model/survey";
import { Badge } from "./Badge";

/** As `resass diff` judges the builds, once all is compared. */
export function SurveyVerdict({ survey }: { survey: Survey }): JSX.Element {
  const { rows, isDone, failure } = survey;
  if (failure) return <span class="failed">Stopped: {failure}</span>;
  if (!isDone) {
    const done = rows.filter((row) => row.summary).length;
    return (
      <>
        <progress aria-label="Comparing" value={done} max={rows.length || 1} />
        {number(done)} of {number(rows.length)} compared
      </>
    );
  }
  const present = new Set(rows.map(verdictOf));
  const gravest = verdicts.find((verdict) => present.has(verdict)) ?? "identical";
  const verdict = gravest === "removed" || gravest === "added" ? "changed" : gravest;
  return <b class={`verdict ${verdict}`}>{verdictLabel(verdict)}</b>;
}

/** The whole names and the grounds of the row that the user points at. */
export function Details({ workspace, row }: { workspace: Workspace; row?: Row }): JSX.Element {
  if (!row)
    return (
      <aside class="inspector">
        <p>Point at a row for its whole name, and click it for the comparison.</p>
      </aside>
    );
  const named = sides.filter((side) => row[side] && (side === "a" || row.b!.name !== row.a?.name));
  const files = new Set(sides.flatMap((side) => (row[side] ? workspace.nameOf(row[side]) : [])));
  const grounds = row.summary ? groundsOf(row.summary).map(({ text }) => text) : [];
  return (
    <aside class="inspector">
      <p>{[[...files].join(" → "), ...grounds].join(" · ")}</p>
      {named.map((side) => (
        <p key={side} class="subject">
          {named.length > 1 && <Badge side={side} />}
          <code>{row[side]!.name}</code>
        </p>
      ))}
    </aside>
  );
}
