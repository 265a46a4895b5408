import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { FunctionInfo, PtxView, Side } from "../engine/types";
import { groundsOf, verdictLabel } from "../model/format";
import type { Link } from "../model/link";
import { placeOf } from "../model/places";
import { type AnyComparison, type Comparison, isMachineCode } from "../model/useComparison";
import type { Navigate } from "../model/useLink";
import { CodeView } from "./CodeView";
import { ConversionView } from "./ConversionView";
import { GraphView } from "./GraphView";
import { Overview } from "./Overview";
import { PtxCode } from "./PtxCode";

export interface ViewProps {
  comparison: Comparison;
  functions: Partial<Record<Side, FunctionInfo>>;
  link: Link;
  navigate: Navigate;
}

const components = {
  overview: Overview,
  code: CodeView,
  graph: GraphView,
  conversion: ConversionView,
};

/** The verdict, and all that it rests on. */
export function Verdict({ view, sides }: AnyComparison): JSX.Element {
  const verdict = sides.length > 1 ? view.verdict : sides[0] === "a" ? "removed" : "added";
  // The overview has room for long ones.
  const isLong = view.reasons.join().length > 60;
  const reasons = isLong ? [view.reasons.map((it) => it.split(":")[0]).join(", ")] : view.reasons;
  return (
    <>
      {" "}
      <b class={`verdict ${verdict}`}>{verdictLabel(verdict)}</b>
      {groundsOf({ ...view, reasons }).map(({ tone, text }) => (
        <span key={text} class={`count ${tone}`}>
          {text}
        </span>
      ))}
    </>
  );
}

type Props = Omit<ViewProps, "comparison"> & {
  comparison: AnyComparison;
  view: keyof typeof components;
};

export function Result(props: Props): JSX.Element {
  const { comparison, view } = props;
  const Shown = components[view];
  const main = useRef<HTMLElement>(null);
  const place = placeOf<{ top: number }>(`${view} ${comparison.key}`);
  useLayoutEffect(() => main.current?.scrollTo(0, place.top ?? 0), [place]);
  if (!isMachineCode(comparison))
    return (
      <PtxCode key={comparison.key} view={comparison.view as PtxView} sides={comparison.sides} />
    );
  return (
    <>
      {comparison.warnings.map((warning) => (
        <p key={warning} class="banner failure" role="alert">
          {warning}
        </p>
      ))}
      <main
        key={view}
        ref={main}
        class={view}
        onScroll={({ currentTarget }) => (place.top = currentTarget.scrollTop)}
      >
        <Shown key={comparison.key} {...props} comparison={comparison} />
      </main>
    </>
  );
}
