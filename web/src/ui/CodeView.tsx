import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type CosmeticClass, cosmeticClasses } from "../engine/types";
import { type Trace, trace } from "../model/dataflow";
import type { Place } from "../model/link";
import { alignedTable, hunksOf, shareLittle, singleTable, visibleMask } from "../model/table";
import { closestWitness, witnessFinder } from "../model/witnesses";
import { Inspector } from "./Inspector";
import type { Scene } from "./Line";
import { Pane } from "./Pane";
import type { ViewProps } from "./Result";
import { Stepper, useKeys } from "./Stepper";
import { Toggle } from "./Toggle";

export function CodeView({ comparison, link, navigate }: ViewProps): JSX.Element {
  const { view, conversion, sides } = comparison;
  const mask = visibleMask(link.shown);
  const isPair = sides.length > 1;
  const isAligned = isPair && (link.layout ? link.layout === "aligned" : !shareLittle(view));
  const keepsOrder = link.shown.includes("reordered");
  const aligned = useMemo(() => alignedTable(view, keepsOrder), [view, keepsOrder]);
  const hunks = useMemo(() => hunksOf(view, aligned, mask), [view, aligned, mask]);
  const tables = useMemo(
    () => (isAligned ? [aligned] : sides.map((side) => singleTable(view, side))),
    [view, aligned, isAligned],
  );

  const at = link.at && link.at.index < view[link.at.side].text.length ? link.at : undefined;
  // These belong to one selection, and lapse with it. A visit shows a line without selecting it.
  const [pursuit, pursue] = useState<{ at?: Place; traced?: Trace; visited?: Place }>({});
  const { traced, visited } = pursuit.at === at ? pursuit : ({} as typeof pursuit);
  const visit = (visited: Place) => pursue({ at, traced, visited });
  const findWitnesses = useMemo(
    () => (conversion?.isLinked ? witnessFinder(view, conversion) : undefined),
    [view, conversion],
  );
  const witnesses = useMemo(() => at && findWitnesses?.(at.side, at.index), [findWitnesses, at]);
  const counterpart =
    at &&
    (witnesses ? closestWitness(view, at.index, witnesses) : view[at.side].partners[at.index]);
  const select = (place?: Place) => navigate({ at: place && { ...place } });

  const scene = useMemo<Scene>(
    () => ({
      ...{ view, mask, at, counterpart, traced, visited },
      ssa: link.ssa,
      control: link.control,
      lit: witnesses && { side: witnesses.side, lines: new Set(witnesses.lines) },
      onSelect(place, register) {
        const { side } = place;
        pursue({
          at: place,
          traced: register && trace(view[side], side, register.label, register.values),
        });
        navigate({ at: place });
      },
    }),
    [view, mask, at, traced, visited, link.ssa, link.control, witnesses],
  );

  const row = at ? aligned.rowOf[at.side][at.index] : -1;
  const current = hunks.findLastIndex((hunk) => hunk.row <= row);
  const goToHunk = (index: number) => hunks.length && select(hunks.at(index % hunks.length)!.place);
  const next = () => goToHunk(current + 1);
  const previous = () => goToHunk(hunks[current]?.row === row ? current - 1 : current);
  const move = (step: number) => {
    const { side, index } = at ?? { side: sides[0], index: -step };
    if (view[side].text[index + step] !== undefined) select({ side, index: index + step });
  };
  const nextWitness = () => {
    if (!witnesses?.lines.length) return;
    const { side, lines } = witnesses;
    const last = visited?.side === side ? visited.index : counterpart!;
    visit({ side, index: lines.find((line) => line > last) ?? lines[0] });
  };
  useKeys({
    ...{ n: next, p: previous, w: nextWitness },
    j: () => move(1),
    k: () => move(-1),
    Escape: () => select(undefined),
  });

  const toggleClass = (name: CosmeticClass) =>
    navigate({
      shown: cosmeticClasses.filter((each) => link.shown.includes(each) !== (each === name)),
    });

  return (
    <>
      <div class="toolbar">
        {isPair && (
          <Stepper
            count={hunks.length}
            isChanged={view.verdict === "changed"}
            {...{ current, next, previous }}
          />
        )}
        <div class="group" role="group" aria-label="Form">
          <Toggle label="SSA" isOn={link.ssa} onToggle={() => navigate({ ssa: !link.ssa })} />
          <Toggle
            label="Control bits"
            isOn={link.control}
            onToggle={() => navigate({ control: !link.control })}
          />
          {isPair && (
            <Toggle
              label="Aligned"
              isOn={isAligned}
              onToggle={() => navigate({ layout: isAligned ? "apart" : "aligned" })}
            />
          )}
        </div>
        <div class="group" role="group" aria-label="Also show" hidden={!isPair}>
          <span class="position">Also show</span>
          {cosmeticClasses.map((name) => (
            <Toggle
              key={name}
              label={name}
              count={view.counts[name]}
              isOn={link.shown.includes(name)}
              onToggle={() => toggleClass(name)}
            />
          ))}
        </div>
      </div>
      <div class={isAligned ? "panes aligned" : "panes apart"}>
        {tables.map((table) => (
          <Pane
            key={table.sides.join()}
            name={`code ${comparison.key} ${table.sides.join()}`}
            firstRow={isAligned && hunks.length ? hunks[0].row : 0}
            table={table}
            scene={scene}
          />
        ))}
      </div>
      <Inspector
        scene={scene}
        witnesses={witnesses}
        isLinked={conversion?.isLinked}
        isPair={isPair}
        onVisit={visit}
      />
    </>
  );
}
