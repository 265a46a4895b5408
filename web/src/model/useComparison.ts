import { useEffect, useState } from "preact/hooks";
import type { Choice, FunctionInfo, Side, View } from "../engine/types";
import { type Conversion, type Pair, findConversions } from "./conversion";
import { messageOf } from "./format";
import type { Workspace } from "./workspace";

export interface Comparison {
  pair: Pair;
  view: View;
  conversion?: Conversion;
  /** What `resass diff --json` prints. */
  report: () => Promise<string>;
}

async function compare(workspace: Workspace, pair: Pair): Promise<Comparison> {
  const conversions = await findConversions(workspace, pair);
  const choice = (side: Side): Choice => ({
    info: pair[side],
    launch: conversions.find((conversion) => conversion.side === side)?.launch,
  });
  const start = performance.now();
  const view = JSON.parse(await workspace.engine.call("compare", choice("a"), choice("b"))) as View;
  performance.measure("compare", { start });
  return {
    pair,
    view,
    conversion: conversions.find((conversion) => conversion.isLinked) ?? conversions.at(0),
    report: () => workspace.engine.call("report", choice("a"), choice("b")),
  };
}

/** Neither field is set while the engine works. */
export function useComparison(
  workspace: Workspace,
  a?: FunctionInfo,
  b?: FunctionInfo,
): { comparison?: Comparison; error?: string } {
  const [state, setState] = useState<{ pair?: Pair; comparison?: Comparison; error?: string }>({});
  useEffect(() => {
    if (!a || !b) return;
    const pair = { a, b };
    let isWanted = true;
    void compare(workspace, pair)
      .then((comparison) => ({ comparison }))
      .catch((error) => ({ error: messageOf(error) }))
      .then((outcome) => isWanted && setState({ pair, ...outcome }));
    return () => {
      isWanted = false;
    };
  }, [workspace, a, b, workspace.receipts, workspace.sidecars, workspace.timings]);
  return state.pair?.a === a && state.pair?.b === b ? state : {};
}
