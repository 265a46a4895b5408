import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Side, sides } from "../engine/types";
import type { Workspace } from "../files/workspace";
import { groupBy } from "../model/collections";
import { classes, counted, number, verdictLabel } from "../model/format";
import { archsOf, infoOf, searchRows, sortRows, verdictOf, verdicts } from "../model/functions";
import type { Link } from "../model/link";
import { type Found, referenceTo } from "../model/references";
import { abbreviate } from "../model/search";
import type { Row } from "../model/survey";
import type { Navigate } from "../model/useLink";
import type { SurveyPlace } from "../model/useSurvey";
import { Cells, Headings } from "./FunctionRow";
import { Details } from "./SurveyNotes";
import { leadingTo } from "./Tabs";
import { Toggle } from "./Toggle";
import { VirtualList } from "./VirtualList";

const rowHeight = 40;

/** `value`, or for a moment after each call of `hold` the one before, so that a row can be hit. */
function useHeld<T>(value: T): [T, hold: () => void] {
  const [held, setHeld] = useState<T>();
  const timer = useRef<number>(undefined);
  const hold = () => {
    setHeld(held ?? value);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => setHeld(undefined), 600);
  };
  return [held ?? value, hold];
}

interface Props {
  workspace: Workspace;
  place: SurveyPlace;
  found: Record<Side, Found>;
  link: Link;
  navigate: Navigate;
}

export function FunctionsView({ workspace, place, found, link, navigate }: Props): JSX.Element {
  const { survey } = place;
  const [rows, hold] = useHeld(survey.rows);
  const archs = useMemo(() => [...new Set(rows.flatMap(archsOf))].sort(), [rows]);
  const searched = useMemo(() => searchRows(rows, link), [rows, link.query, link.arch]);
  const byVerdict = useMemo(() => groupBy(searched, verdictOf), [searched]);
  const shown = useMemo(() => {
    const isWanted = (row: Row) => !link.verdicts.length || link.verdicts.includes(verdictOf(row));
    return sortRows(searched.filter(isWanted), link.sort);
  }, [searched, link.verdicts, link.sort]);
  useEffect(() => void (survey.urgent = searched.length < rows.length ? searched : []), [searched]);

  // Rows move while the table fills in, so it returns to the row that was opened, not to a height.
  const [opened] = useState(() => {
    const index = shown.indexOf(place.opened?.row as Row);
    if (index >= 0 && place.opened!.offset !== undefined)
      place.top = index * rowHeight - place.opened!.offset;
    if (place.opened) place.opened.offset = undefined;
    return place.opened?.row;
  });
  const [pointed, setPointed] = useState(opened);
  const [reveal, setReveal] = useState<{ row: number }>();
  const narrow = (change: Partial<Link>) => {
    setReveal({ row: 0 });
    navigate(change);
  };
  const toggle = (verdict: string) =>
    narrow({ verdicts: verdicts.filter((it) => link.verdicts.includes(it) !== (it === verdict)) });

  // Two lines, less what breaking them between words leaves empty.
  const [otherColumns, letterWidth] = [730, 7.3];
  const room = Math.floor((1.8 * Math.max(120, innerWidth - otherColumns)) / letterWidth);
  const nameAt = (index: number) => (index in shown ? infoOf(shown[index]).name : undefined);
  const renderRow = (index: number) => {
    const row = shown[index];
    const [a, b] = sides.map((side) => referenceTo(found[side].build!, row[side]));
    const change = { a, b, view: "code", at: undefined, layout: undefined } as const;
    const { href, onClick } = leadingTo(link, navigate, change);
    return (
      <a
        key={row.key}
        class={classes("function", row === opened && "opened")}
        href={href}
        onPointerMove={() => {
          setPointed(row);
          hold();
        }}
        onFocus={() => setPointed(row)}
        onClick={(event) => {
          place.opened = { row, offset: index * rowHeight - (place.top ?? 0) };
          onClick(event);
        }}
      >
        <Cells
          row={row}
          name={abbreviate(
            nameAt(index)!,
            room,
            [-1, 1].map((it) => nameAt(index + it)),
          )}
        />
      </a>
    );
  };

  return (
    <main class="functions">
      <div class="toolbar">
        <input
          type="search"
          placeholder="Search functions"
          aria-label="Search the table"
          value={link.query}
          onInput={({ currentTarget }) => narrow({ query: currentTarget.value })}
        />
        <select
          aria-label="Architecture"
          value={link.arch ?? ""}
          onChange={({ currentTarget }) => narrow({ arch: currentTarget.value || undefined })}
        >
          <option value="">All architectures</option>
          {archs.map((arch) => (
            <option key={arch}>{arch}</option>
          ))}
        </select>
        <span class="position" role="status">
          {shown.length < rows.length && `${number(shown.length)} of `}
          {counted(rows.length, "function")}
        </span>
        <div class="group" role="group" aria-label="Verdicts">
          {verdicts.map(
            (verdict) =>
              (byVerdict.has(verdict) || link.verdicts.includes(verdict)) && (
                <Toggle
                  key={verdict}
                  label={verdictLabel(verdict)}
                  count={byVerdict.get(verdict)?.length ?? 0}
                  isOn={link.verdicts.includes(verdict)}
                  onToggle={() => toggle(verdict)}
                />
              ),
          )}
        </div>
      </div>
      <Headings sort={link.sort} onSort={(sort) => narrow({ sort })} />
      {!shown.length && rows.length > 0 && <p class="notice">No function fits.</p>}
      <VirtualList
        label="All functions"
        count={shown.length}
        {...{ rowHeight, renderRow, reveal, place }}
      />
      <Details workspace={workspace} row={pointed} />
    </main>
  );
}
