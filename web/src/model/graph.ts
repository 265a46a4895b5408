// A control-flow graph as Graphviz takes it, with each loop as a box around its blocks.

import type { Block, Listing, Loop } from "../engine/types";
import { Remote } from "../workers/remote";
import type { Drawing, LayoutCalls } from "../workers/layout";
import { groupBy } from "./collections";
import { number } from "./format";

/** Layout takes minutes beyond this. */
const mostBlocks = 5000;
/** Beyond this, edges are straight lines and the layout is less refined. */
const mostRefined = 400;
const blockSize = { width: 104, height: 32 };

/** The branch to itself and the padding that end a function are left out. */
export function blocksToDraw({ blocks, text }: Listing): number[] {
  const reached = new Set(blocks.flatMap((it, i) => it.successors.filter((to) => to !== i)));
  return [...blocks.keys()].filter((index) => {
    const { begin, end, successors } = blocks[index];
    const isPadding = successors.includes(index) || text[begin] === "NOP";
    return end > begin && (begin === 0 || reached.has(index) || !isPadding);
  });
}

function isBackEdge(blocks: Block[], loops: Loop[], from: number, to: number): boolean {
  let around = blocks[from].loop;
  while (around > blocks[to].loop) around = loops[around].parent;
  return around === blocks[to].loop && loops[around]?.header === to;
}

function describe({ blocks, loops }: Listing, shown: number[]): string {
  // A wait is a block or two, and needs no box.
  const boxOf = (loop: number) => (loops[loop]?.isWait ? loops[loop].parent : loop);
  const blocksIn = groupBy(shown, (block) => boxOf(blocks[block].loop));
  const boxes = [...loops.keys()].filter((loop) => !loops[loop].isWait);
  const loopsIn = groupBy(boxes, (loop) => boxOf(loops[loop].parent));
  const contents = (loop: number): string =>
    [
      ...(blocksIn.get(loop) ?? []),
      ...(loopsIn.get(loop) ?? []).map(
        (it) => `subgraph cluster${it} { label="loop 00000"; ${contents(it)} }`,
      ),
    ].join("\n");

  const isShown = new Set(shown);
  // An empty block only passes control on.
  const targetsOf = (from: number) => {
    const reached = new Set(blocks[from].successors);
    for (const to of reached)
      if (!isShown.has(to)) for (const next of blocks[to].successors) reached.add(next);
    return [...reached].filter((to) => isShown.has(to));
  };
  const edges = shown.flatMap((from) =>
    targetsOf(from).map((to) =>
      // Back edges are laid out in reverse, so that a loop's header stays on top.
      isBackEdge(blocks, loops, from, to)
        ? `${to} -> ${from} [dir=back]`
        : `${from} -> ${to} [weight=${to === from + 1 ? 4 : 1}]`,
    ),
  );
  const inches = (points: number) => (points / 72).toFixed(4);
  return `digraph {
    nodesep=0.25; ranksep=0.4; labeljust=l; fontname=Courier; fontsize=10
    ${shown.length > mostRefined ? "splines=polyline; nslimit=2; nslimit1=2; mclimit=0.3" : ""}
    node [shape=box label="" width=${inches(blockSize.width)} height=${inches(blockSize.height)}]
    edge [arrowsize=0.6]
    ${contents(-1)}
    ${edges.join("\n")}
  }`;
}

/** Lays it out in a worker, which ends with the work or when `signal` says so. */
export async function drawGraph(listing: Listing, signal: AbortSignal): Promise<Drawing> {
  const shown = blocksToDraw(listing);
  if (shown.length > mostBlocks)
    throw new Error(`it exceeds the limit of ${number(mostBlocks)} blocks`);
  const worker = new Worker(new URL("../workers/layout.ts", import.meta.url), { type: "module" });
  const layout = new Remote<LayoutCalls>(worker);
  signal.addEventListener("abort", () => layout.stop());
  return layout.call("draw", describe(listing, shown)).finally(() => layout.stop());
}
