import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { type CosmeticClass, cosmeticClasses, sides } from "../engine/types";
import { type Trace, trace } from "../model/dataflow";
import { counted, number } from "../model/format";
import type { Place } from "../model/link";
import { alignedTable, hunksOf, shareLittle, singleTable, visibleMask } from "../model/table";
import { closestWitness, witnessFinder } from "../model/witnesses";
import { Inspector } from "./Inspector";
import type { Scene } from "./Line";
import { Pane } from "./Pane";
import type { ViewProps } from "./Result";

function useKeys(actions: Partial<Record<string, () => void>>) {
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const isTyping = event.target instanceof Element && event.target.closest("dialog");
      if (!isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) actions[event.key]?.();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}

function Toggle(props: { label: string; isOn: boolean; onToggle: () => void; count?: number }) {
  return (
    <button class="toggle" aria-pressed={props.isOn} onClick={props.onToggle}>
      {props.label}
      {props.count !== undefined && <small> {number(props.count)}</small>}
    </button>
  );
}

export function CodeView({ comparison, link, navigate }: ViewProps): JSX.Element {
  const { view, conversion } = comparison;
  const mask = visibleMask(link.shown);
  const isAligned = link.layout ? link.layout === "aligned" : !shareLittle(view);
  const keepsOrder = link.shown.includes("reordered");
  const aligned = useMemo(() => alignedTable(view, keepsOrder), [view, keepsOrder]);
  const hunks = useMemo(() => hunksOf(view, aligned, mask), [view, aligned, mask]);
  const tables = useMemo(
    () => (isAligned ? [aligned] : sides.map((side) => singleTable(view, side))),
    [view, aligned, isAligned],
  );

  const at = link.at && link.at.index < view[link.at.side].text.length ? link.at : undefined;
  const [traced, setTraced] = useState<Trace>();
  useEffect(() => setTraced(undefined), [view]);
  const findWitnesses = useMemo(
    () => (conversion?.isLinked ? witnessFinder(view, conversion) : undefined),
    [view, conversion],
  );
  const witnesses = useMemo(() => at && findWitnesses?.(at.side, at.index), [findWitnesses, at]);
  const counterpart =
    at &&
    (witnesses ? closestWitness(view, at.index, witnesses) : view[at.side].partners[at.index]);
  // A place to bring into view without selecting it.
  const [visited, setVisited] = useState<Place>();
  const select = (place?: Place) => {
    setVisited(undefined);
    navigate({ at: place });
  };

  const scene = useMemo<Scene>(
    () => ({
      ...{ view, mask, at, counterpart, traced },
      ssa: link.ssa,
      control: link.control,
      lit: witnesses && { side: witnesses.side, lines: new Set(witnesses.lines) },
      onSelect(place, register) {
        setTraced(register && trace(view[place.side], place.side, register.label, register.values));
        select(place);
      },
    }),
    [view, mask, at, traced, link.ssa, link.control, witnesses],
  );

  const row = at ? aligned.rowOf[at.side][at.index] : -1;
  const current = hunks.findLastIndex((hunk) => hunk.row <= row);
  const goToHunk = (index: number) => hunks.length && select(hunks.at(index % hunks.length)!.place);
  const next = () => goToHunk(current + 1);
  const previous = () => goToHunk(hunks[current]?.row === row ? current - 1 : current);
  const move = (step: number) => {
    const { side, index } = at ?? { side: "a", index: -step };
    if (view[side].text[index + step] !== undefined) select({ side, index: index + step });
  };
  const nextWitness = () => {
    if (!witnesses?.lines.length) return;
    const { side, lines } = witnesses;
    const last = visited?.side === side ? visited.index : counterpart!;
    setVisited({ side, index: lines.find((line) => line > last) ?? lines[0] });
  };
  useKeys({
    ...{ n: next, p: previous, w: nextWitness },
    j: () => move(1),
    k: () => move(-1),
    Escape() {
      setTraced(undefined);
      select(undefined);
    },
  });

  const toggleClass = (name: CosmeticClass) =>
    navigate({
      shown: cosmeticClasses.filter((each) => link.shown.includes(each) !== (each === name)),
    });

  return (
    <>
      <div class="toolbar">
        <div class="group" role="group" aria-label="Changes">
          <button onClick={previous} disabled={!hunks.length} title="Previous change (p)">
            ↑
          </button>
          <button onClick={next} disabled={!hunks.length} title="Next change (n)">
            ↓
          </button>
          <span class="position" role="status">
            {current >= 0 && `${number(current + 1)} of `}
            {counted(hunks.length, "change")}
          </span>
        </div>
        <div class="group" role="group" aria-label="Form">
          <Toggle label="SSA" isOn={link.ssa} onToggle={() => navigate({ ssa: !link.ssa })} />
          <Toggle
            label="Control bits"
            isOn={link.control}
            onToggle={() => navigate({ control: !link.control })}
          />
          <Toggle
            label="Aligned"
            isOn={isAligned}
            onToggle={() => navigate({ layout: isAligned ? "apart" : "aligned" })}
          />
        </div>
        <div class="group" role="group" aria-label="Also show">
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
          <Pane key={table.sides.join()} table={table} scene={scene} visited={visited} />
        ))}
      </div>
      <Inspector
        scene={scene}
        witnesses={witnesses}
        isLinked={conversion?.isLinked}
        onVisit={setVisited}
      />
    </>
  );
}
