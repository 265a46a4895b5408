import type { ComponentChild, JSX } from "preact";
import { type Side, type View, bitOf, categories } from "../engine/types";
import { baseName } from "../files/kinds";
import { type Mark, type Trace, marksOf, nameValues, operandsOf } from "../model/dataflow";
import { addressOf, classes } from "../model/format";
import type { Place } from "../model/link";
import { sourceOf, toneOf } from "../model/table";

/** What all lines need to know. */
export interface Scene {
  view: View;
  /** The differences that are shown. */
  mask: number;
  ssa: boolean;
  control: boolean;
  at?: Place;
  /** The line on the other side that best stands for the selected one, or -1. */
  counterpart?: number;
  traced?: Trace;
  /** Where following a use, a definition or a witness led. */
  visited?: Place;
  /** The witnesses of the selected line. */
  lit?: { side: Side; lines: Set<number> };
  onSelect: (place: Place, register?: { label: string; values: number[] }) => void;
}

type Props = Place & { scene: Scene };

export const signs = { removed: "−", added: "+", changed: "±", cosmetic: "~" };

function Register({ scene, side, index, mark }: Props & { mark: Mark }) {
  const { view, ssa, traced } = scene;
  const { values, begin, end } = mark;
  const label = ssa ? nameValues(view, side, values) : view[side].text[index].slice(begin, end);
  const isTraced = traced?.side === side && values.some((value) => traced.values.has(value));
  return (
    <span
      class={classes("register", mark.kind, isTraced && "traced")}
      onClick={(event) => {
        event.stopPropagation();
        scene.onSelect({ side, index }, { label, values });
      }}
    >
      {label}
    </span>
  );
}

export function Instruction(props: Props): JSX.Element {
  const { scene, side, index } = props;
  const listing = scene.view[side];
  const text = listing.text[index];
  const differences = listing.differences[index] & scene.mask;
  const showsCosmetic = differences & (bitOf("renamed") | bitOf("moved"));
  const ports = listing.realPorts[index] | (showsCosmetic ? listing.cosmeticPorts[index] : 0);
  const marks = marksOf(listing, index).sort((x, y) => x.begin - y.begin);

  const parts: ComponentChild[] = [];
  let done = 0;
  const upTo = (end: number) => text.slice(done, (done = end));
  const addOperand = ({ port, begin, end }: { port: number; begin: number; end: number }) => {
    parts.push(upTo(begin));
    const inside = marks.flatMap((mark) => {
      if (mark.begin < done || mark.end > end || mark.begin === mark.end) return [];
      const before = upTo(mark.begin);
      done = mark.end;
      return [before, <Register {...props} mark={mark} />];
    });
    inside.push(upTo(end));
    const isReal = (listing.realPorts[index] >> port) & 1;
    parts.push((ports >> port) & 1 ? <mark class={isReal ? "" : "soft"}>{inside}</mark> : inside);
  };

  const operands = operandsOf(listing, index);
  if (operands.at(0)?.port === 0) addOperand(operands.shift()!);
  parts.push(upTo(done && done + 1));
  const name = upTo(`${text} `.indexOf(" ", done));
  parts.push(
    <span class={`mnemonic ${categories[listing.category[index]]}`}>
      {differences & (bitOf("opcode") | bitOf("modifier")) ? <mark>{name}</mark> : name}
    </span>,
  );
  operands.forEach(addOperand);
  parts.push(upTo(text.length));
  const preserved = scene.ssa ? marks.filter(({ kind }) => kind === "preserved") : [];
  if (preserved.length) {
    const mark = { ...preserved[0], values: preserved.flatMap(({ values }) => values) };
    parts.push(<i> else </i>, <Register {...props} mark={mark} />);
  }
  const reference = listing.references[index];
  return (
    <span class="text">
      {parts}
      {reference && <i> {reference}</i>}
    </span>
  );
}

/** `above` is the instruction that is shown above it in its block, or negative. */
export function Line(props: Props & { above: number }): JSX.Element {
  const { scene, side, index } = props;
  const { view, at, lit, visited } = scene;
  const differences = view[side].differences[index] & scene.mask;
  const tone = toneOf(differences);
  const own = sourceOf(view[side], index);
  const source = own !== sourceOf(view[side], props.above) && own;
  const isPartner = !lit && at && at.side !== side && view[side].partners[index] === at.index;
  return (
    <div
      class={classes(
        `line ${side}`,
        tone,
        at?.side === side && at.index === index && "selected",
        isPartner && "partner",
        visited?.side === side && visited.index === index && "visited",
        lit?.side === side && lit.lines.has(index) && "lit",
      )}
      onClick={() => scene.onSelect({ side, index })}
    >
      <span class="sign">{tone && signs[tone]}</span>
      <span class="address">{addressOf(index)}</span>
      {scene.control && (
        <span class={classes("control", !!(differences & bitOf("scheduling")) && "differs")}>
          {view[side].control[index]}
        </span>
      )}
      <Instruction {...props} />
      {source && <span class="source">{baseName(source)}</span>}
    </div>
  );
}

/** `index` is a block's. */
export function Heading({ scene, side, index }: Props): JSX.Element {
  const { blocks, loops, roles } = scene.view[side];
  const block = blocks[index];
  const values = Array.from({ length: block.argumentCount }, (_, i) => block.firstArgument + i);
  const parts = [`block ${addressOf(block.begin)}`];
  if (block.loop >= 0) parts.push(`loop ${addressOf(blocks[loops[block.loop].header].begin)}`);
  if (block.role > 0) parts.push(roles[block.role].name);
  if (scene.ssa && values.length) parts.push(`φ ${nameValues(scene.view, side, values)}`);
  return <div class="line heading">{parts.join(" · ")}</div>;
}
