import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Side, differenceNames, otherSide } from "../engine/types";
import { addressOf, number } from "../model/format";
import type { Place } from "../model/link";
import { sourceOf } from "../model/table";
import type { Witnesses } from "../model/witnesses";
import { Badge } from "./Badge";
import { Instruction, type Scene } from "./Line";
import { useMore } from "./More";

const mostListed = 200;

interface Props {
  scene: Scene;
  witnesses?: Witnesses;
  isLinked?: boolean;
  isPair: boolean;
  onVisit: (place: Place) => void;
}

function Places(props: Props & { label: string; side: Side; lines: number[] }) {
  const { scene, label, side, lines, onVisit } = props;
  const visited = scene.visited?.side === side ? scene.visited.index : undefined;
  const [shown, more] = useMore(lines, Math.max(mostListed, lines.indexOf(visited!) + 1), "line");
  const list = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => {
    list.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [visited]);
  return (
    <p ref={list} class="places" role="group" aria-label={label}>
      <b>{label}</b>
      {shown.map((index) => (
        <button
          key={index}
          title={scene.view[side].text[index]}
          aria-current={index === visited}
          onClick={() => onVisit({ side, index })}
        >
          {addressOf(index)}
        </button>
      ))}
      {more}
      {!lines.length && <span>none</span>}
    </p>
  );
}

/** Says what is known of the selected instruction and register. */
export function Inspector(props: Props): JSX.Element {
  const { scene, witnesses, isLinked, isPair } = props;
  const { view, at, traced } = scene;
  if (!at)
    return (
      <aside class="inspector">
        <p>
          {isLinked && "Select an instruction to light up its witnesses on the other side. "}
          Click a register for its definitions and uses.
        </p>
        <p class="keys">
          <kbd>n</kbd> <kbd>p</kbd> next and previous change · <kbd>j</kbd> <kbd>k</kbd> next and
          previous line · <kbd>w</kbd> next witness · <kbd>Esc</kbd> clear
        </p>
      </aside>
    );

  const places = (label: string, side: Side, lines: number[]) => (
    <Places key={`${label} ${at.index}`} {...props} {...{ label, side, lines }} />
  );
  const differences = view[at.side].differences[at.index];
  const partner = view[at.side].partners[at.index];
  const names = differenceNames.filter((_, bit) => (differences >> bit) & 1);
  const { problem } = view[at.side].source;
  const source = problem ? `No source lines: ${problem}` : sourceOf(view[at.side], at.index);

  return (
    <aside class="inspector">
      <p class="subject">
        <Badge side={at.side} />
        <code>
          <span class="address">{addressOf(at.index)}</span> <Instruction scene={scene} {...at} />
        </code>
        <span>{(witnesses?.ops ?? names).join(", ")}</span>
        {source && <span class="source">{source}</span>}
      </p>
      {traced ? (
        <>
          {places(
            `${traced.label} is defined ${traced.isInitial ? "on entry, or " : ""}at`,
            traced.side,
            traced.definitions,
          )}
          {places(`${traced.label} is used at`, traced.side, traced.uses)}
        </>
      ) : witnesses ? (
        places(
          `Witnesses in ${witnesses.side.toUpperCase()} (${number(witnesses.lines.length)})`,
          witnesses.side,
          witnesses.lines,
        )
      ) : (
        isPair && places("Partner", otherSide(at.side), partner < 0 ? [] : [partner])
      )}
    </aside>
  );
}
