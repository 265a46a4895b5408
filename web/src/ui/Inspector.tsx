import type { JSX } from "preact";
import { type Side, differenceNames, otherSide } from "../engine/types";
import { addressOf, number } from "../model/format";
import type { Place } from "../model/link";
import type { Witnesses } from "../model/witnesses";
import { Instruction, type Scene } from "./Line";

const mostListed = 48;

interface Props {
  scene: Scene;
  witnesses?: Witnesses;
  isLinked?: boolean;
  onVisit: (place: Place) => void;
}

/** Says what is known of the selected instruction and register. */
export function Inspector({ scene, witnesses, isLinked, onVisit }: Props): JSX.Element {
  const { view, at, traced } = scene;
  if (!at)
    return (
      <aside class="inspector">
        <p>
          {isLinked && "Select an instruction to light up its witnesses on the other side. "}
          Click a register for its definition and uses.
        </p>
        <p class="keys">
          <kbd>n</kbd> <kbd>p</kbd> next and previous change · <kbd>j</kbd> <kbd>k</kbd> next and
          previous line · <kbd>w</kbd> next witness · <kbd>Esc</kbd> clear
        </p>
      </aside>
    );

  const places = (label: string, side: Side, lines: number[]) => (
    <p class="places" role="group" aria-label={label}>
      <b>{label}</b>
      {lines.slice(0, mostListed).map((index) => (
        <button key={index} title={view[side].text[index]} onClick={() => onVisit({ side, index })}>
          {addressOf(index)}
        </button>
      ))}
      {lines.length > mostListed && <span>and {number(lines.length - mostListed)} more</span>}
      {!lines.length && <span>none</span>}
    </p>
  );
  const differences = view[at.side].differences[at.index];
  const partner = view[at.side].partners[at.index];
  const names = differenceNames.filter((_, bit) => (differences >> bit) & 1);

  return (
    <aside class="inspector">
      <p class="subject">
        <b class={`badge ${at.side}`}>{at.side.toUpperCase()}</b>
        <code>
          <span class="address">{addressOf(at.index)}</span> <Instruction scene={scene} {...at} />
        </code>
        <span>{(witnesses?.ops ?? names).join(", ")}</span>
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
        places("Partner", otherSide(at.side), partner < 0 ? [] : [partner])
      )}
    </aside>
  );
}
