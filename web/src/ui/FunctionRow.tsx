import type { JSX } from "preact";
import { sides } from "../engine/types";
import { classes, number, verdictLabel } from "../model/format";
import { archsOf, changeOf, figureOf, figures, verdictOf } from "../model/functions";
import type { Row } from "../model/survey";

export function Headings(props: { sort?: string; onSort: (sort: string) => void }): JSX.Element {
  const { sort = "verdict", onSort } = props;
  const heading = (column: string, label: string, title: string, isFallingFirst = false) => {
    const arrow = sort === column ? "↑" : sort === `-${column}` ? "↓" : "";
    const isFalling = arrow ? arrow === "↑" : isFallingFirst;
    return (
      <button
        class={classes("plain", arrow && "sorted")}
        title={title}
        onClick={() => onSort(isFalling ? `-${column}` : column)}
      >
        {label}
        {arrow && ` ${arrow}`}
      </button>
    );
  };
  return (
    <div class="function headings">
      {heading("verdict", "Verdict", "Sort by verdict")}
      {heading("name", "Function", "Sort by name")}
      {heading("arch", "Architecture", "Sort by architecture")}
      {figures.map(({ key, label, worse, hint }) => (
        <span key={key} class={`figure ${key}`}>
          {heading(key, label, `${hint}. Sort by the change from A to B`, worse > 0)}
          {sides.map((side) =>
            heading(
              `${key}.${side}`,
              side.toUpperCase(),
              `Sort by ${side.toUpperCase()}'s`,
              worse > 0,
            ),
          )}
        </span>
      ))}
    </div>
  );
}

export function Cells({ row, name }: { row: Row; name: string }): JSX.Element {
  const verdict = verdictOf(row);
  const isRenamed = row.a && row.b && row.a.name !== row.b.name;
  return (
    <>
      <b class={`verdict ${verdict}`}>{verdictLabel(verdict)}</b>
      <code class={classes("name", isRenamed && "renamed")}>
        <span>{name}</span>
        {isRenamed && <span>→ {row.b!.name}</span>}
      </code>
      <span class="arch">{archsOf(row).join(" → ")}</span>
      {figures.map(({ key, worse }) => {
        const cost = worse * (changeOf(row, key) ?? 0);
        return (
          <span key={key} class={classes("figure", key, cost > 0 && "worse", cost < 0 && "better")}>
            {sides.map((side) => {
              const figure = figureOf(row, side, key);
              return <span key={side}>{figure === undefined ? "·" : number(figure)}</span>;
            })}
          </span>
        );
      })}
    </>
  );
}
