import type { JSX } from "preact";
import { type Listing, type Stage, categories } from "../engine/types";
import type { Conversion } from "../model/conversion";
import { addressOf, counted } from "../model/format";
import { useMore } from "./More";

const mostStages = 40;
const lanes = categories.slice(0, 4);

const categoryOfStage: Record<Stage["kind"], string> = {
  wait: "barrier",
  signal: "barrier",
  product: "tensor",
  special: "special",
  copy: "memory",
  memory: "memory",
  arithmetic: "arithmetic",
};

function describe({ mnemonics, count }: Stage): string {
  const ranked = Object.entries(mnemonics).sort(([, x], [, y]) => y - x);
  return ranked.map(([name, times]) => `${times} ${name}`).join(", ") || `${count} arithmetic`;
}

interface Props {
  listing: Listing;
  /** The loop's. */
  index: number;
  onJump: (index: number) => void;
}

/** One turn of a loop: where each kind of instruction lies, and its stages. */
export function Pipeline({ listing, index, onJump }: Props): JSX.Element {
  const { header, role, blocks, stages } = listing.loops[index];
  const body = blocks
    .map((block) => listing.blocks[block])
    .flatMap(({ begin, end }) => listing.category.slice(begin, end));
  const [shown, more] = useMore(stages, mostStages, "stage");
  const ticks = (lane: number) =>
    body.map((category, x) => (category === lane ? `M${x + 0.5} 0v1` : "")).join("");
  return (
    <div class="pipeline">
      <h3>
        {listing.roles[role].name}, loop {addressOf(listing.blocks[header].begin)}{" "}
        <small>{counted(body.length, "instruction")} in one turn</small>
      </h3>
      <div class="lanes">
        {lanes.map(
          (name, lane) =>
            body.includes(lane) && (
              <div key={name} class={name}>
                <small>{name}</small>
                <svg viewBox={`0 0 ${body.length} 1`} preserveAspectRatio="none" aria-hidden>
                  <path d={ticks(lane)} />
                </svg>
              </div>
            ),
        )}
      </div>
      <ol class="stages">
        {shown.map((stage) => {
          const category = categoryOfStage[stage.kind];
          return (
            <li key={stage.first}>
              <button class={category} title={describe(stage)} onClick={() => onJump(stage.first)}>
                {category === "barrier" ? stage.kind : describe(stage)}
              </button>
            </li>
          );
        })}
        {more && <li>{more}</li>}
      </ol>
    </div>
  );
}

/** How tiles travel between the roles, by the receipt. */
export function Ring({ entry }: { entry: NonNullable<Conversion["entry"]> }): JSX.Element {
  const boxes = (count: number, category: string) =>
    Array.from({ length: Math.min(count, 8) }, (_, i) => <i key={i} class={category} />);
  return (
    <ol class="ring">
      <li>
        <span>{boxes(1, "memory")}</span>
        producer
      </li>
      <li>
        <span>{boxes(entry.stages, "barrier")}</span>
        {counted(entry.stages, "stage")} of {entry.tile_keys} keys
      </li>
      <li>
        <span>{boxes(entry.warpgroups, "tensor")}</span>
        {counted(entry.warpgroups, "math warpgroup")}
      </li>
    </ol>
  );
}
