import { useEffect, useState } from "preact/hooks";
import { type FunctionInfo, type PtxView, type Side, type View, sides } from "../engine/types";
import type { Workspace } from "../files/workspace";
import { type Conversion, findConversions, passes } from "./conversion";
import { messageOf } from "./format";

export interface Comparison<Shown = View> {
  /** Differs for each choice of functions. */
  key: string;
  /** Those that have a function. One alone is compared with itself. */
  sides: readonly Side[];
  view: Shown;
  conversion?: Conversion;
  /** What doesn't fit a receipt. */
  warnings: string[];
  /** What the engine was asked. */
  request: string;
}

export type AnyComparison = Comparison<View | PtxView>;
export const isMachineCode = (comparison: AnyComparison): comparison is Comparison =>
  !("ptx" in comparison.view);

type Chosen = Partial<Record<Side, FunctionInfo>>;

const keyOf = (chosen: Chosen) =>
  sides.map((side) => [chosen[side]?.file, chosen[side]?.image, chosen[side]?.index]).join();

function warningsOf(conversions: Conversion[], isOneFile: boolean): string[] {
  // Two conversions, or two entries of one, are compared without an original in mind.
  const hasOriginal = !isOneFile && conversions.every(({ side }) => side === conversions[0].side);
  return conversions.slice(0, 1).flatMap(({ name, checks }) =>
    checks
      .filter((check) => !passes(check) && (hasOriginal || check.role !== "original"))
      .map(({ subject, role, objection = "it has the wrong hash" }) => {
        return `${subject} is not the ${role} that ${name} describes: ${objection}.`;
      }),
  );
}

async function compare(workspace: Workspace, chosen: Chosen, last?: AnyComparison) {
  const pair = { a: (chosen.a ?? chosen.b)!, b: (chosen.b ?? chosen.a)! };
  const conversions = chosen.a && chosen.b ? await findConversions(workspace, pair) : [];
  const [a, b] = sides.map((side) => ({
    info: pair[side],
    launch: conversions.find((conversion) => conversion.side === side)?.launch,
  }));
  const request = JSON.stringify([a, b]);
  const start = performance.now();
  const view =
    last?.request === request
      ? last.view
      : (JSON.parse(await workspace.engine.call("compare", a, b)) as View | PtxView);
  performance.measure("compare", { start });
  return {
    ...{ view, request },
    key: keyOf(chosen),
    sides: sides.filter((side) => chosen[side]),
    conversion: conversions.at(0),
    warnings: warningsOf(conversions, pair.a.file === pair.b.file),
  } satisfies AnyComparison;
}

/** Neither field is set while the engine works, or without a function. */
export function useComparison(
  workspace: Workspace,
  chosen: Chosen,
): { comparison?: AnyComparison; error?: string } {
  const [state, setState] = useState<{ key?: string; comparison?: AnyComparison; error?: string }>(
    {},
  );
  const key = keyOf(chosen);
  useEffect(() => {
    if (!chosen.a && !chosen.b) return;
    let isWanted = true;
    void compare(workspace, chosen, state.comparison)
      .then((comparison) => ({ comparison }))
      .catch((error) => ({ error: messageOf(error) }))
      .then((outcome) => isWanted && setState({ key, ...outcome }));
    return () => {
      isWanted = false;
    };
  }, [workspace, key, workspace.documents, workspace.builds.length]);
  return state.key === key ? state : {};
}
