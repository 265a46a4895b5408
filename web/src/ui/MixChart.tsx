import type { JSX } from "preact";
import { type Listing, type Mix, categories } from "../engine/types";
import { addressOf, classes, number } from "../model/format";
import { useMore } from "./More";

const mostRows = 28;
const charted = categories.slice(0, 5);

export const sizeOf = (mix: Mix): number => mix.reduce((sum, count) => sum + count);

export interface MixRow {
  label: string;
  note?: string;
  /** 0 for a role. */
  depth: number;
  /** Its first instruction. */
  first: number;
  mix: Mix;
}

/** Each role with its loops. A role's counts include its loops, and a loop's leave out inner ones. */
export function mixRowsOf({ roles, loops, blocks }: Listing): MixRow[] {
  const working = loops.filter((loop) => !loop.isWait);
  return roles.flatMap((role, index) => {
    const own = working.filter((loop) => loop.role === index);
    return [
      {
        label: index === 0 && roles.length > 1 ? "shared start" : role.name,
        note: role.registers ? `${role.registers} registers` : undefined,
        depth: 0,
        first: blocks.find((block) => block.role === index)?.begin ?? 0,
        mix: role.mix,
      },
      ...own.map(({ header, depth, mix }) => {
        const first = blocks[header].begin;
        return { label: `loop ${addressOf(first)}`, depth, first, mix };
      }),
    ];
  });
}

interface Props {
  rows: MixRow[];
  /** The rows of both sides, so that equal counts get equal bars. */
  scale: MixRow[];
  onJump: (index: number) => void;
}

export function MixChart({ rows, scale, onJump }: Props): JSX.Element {
  const largest = charted.map((_, i) => Math.max(1, ...scale.map(({ mix }) => mix[i])));
  const weight = ({ depth, mix }: MixRow) => (depth ? sizeOf(mix) : Number.MAX_SAFE_INTEGER);
  const ranked = rows.toSorted((x, y) => weight(y) - weight(x));
  const [kept, more] = useMore(ranked, mostRows, "loop");
  const shown = new Set(kept);
  return (
    <table class="mix">
      {more && <caption>{more}</caption>}
      <thead>
        <tr>
          <td />
          {charted.map((name) => (
            <th key={name} class={name}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows
          .filter((row) => shown.has(row))
          .map(({ label, note, depth, first, mix }, row) => (
            <tr key={row} class={classes(depth === 0 && "role")}>
              <th style={{ paddingLeft: `${Math.min(depth, 4) * 10}px` }}>
                <button class="plain" onClick={() => onJump(first)}>
                  {label}
                </button>
                {note && <small>{note}</small>}
              </th>
              {charted.map((name, i) => (
                <td key={name} class={classes(name, !mix[i] && "zero")}>
                  <span>{number(mix[i])}</span>
                  <div class="track">
                    {mix[i] > 0 && <div style={{ width: `${(100 * mix[i]) / largest[i]}%` }} />}
                  </div>
                </td>
              ))}
            </tr>
          ))}
      </tbody>
    </table>
  );
}
