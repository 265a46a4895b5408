// Lays out a control-flow graph, with each loop as a box around its blocks.

import { type EdgeLabel, Graph, type GraphLabel, type NodeLabel, layout } from "@dagrejs/dagre";
import type { Listing } from "../engine/types";

export interface Box {
  /** A block's or a loop's. */
  index: number;
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Drawing {
  width: number;
  height: number;
  blocks: Box[];
  loops: Box[];
  edges: { points: { x: number; y: number }[]; isBack: boolean }[];
}

export function drawGraph({ blocks, loops }: Listing, shown: number[]): Drawing {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ compound: true, multigraph: true });
  graph.setGraph({ nodesep: 16, ranksep: 30, edgesep: 10, marginx: 12, marginy: 12 });
  const isShown = new Set(shown);
  const boxed = new Set<number>();
  const isInside = (block: number, loop: number) => {
    let around = blocks[block].loop;
    while (around > loop) around = loops[around].parent;
    return around === loop;
  };
  // A wait is a block or two, and needs no box.
  const enclose = (node: string, innermost: number) => {
    const loop = loops[innermost]?.isWait ? loops[innermost].parent : innermost;
    if (loop < 0 || !isShown.has(loops[loop].header)) return;
    if (!boxed.has(loop)) {
      boxed.add(loop);
      graph.setNode(`loop${loop}`, { width: 0, height: 0 });
      enclose(`loop${loop}`, loops[loop].parent);
    }
    graph.setParent(node, `loop${loop}`);
  };

  for (const block of shown) {
    graph.setNode(String(block), { width: 104, height: 32 });
    enclose(String(block), blocks[block].loop);
  }
  const edges = shown.flatMap((from) =>
    [...new Set(blocks[from].successors)]
      .filter((to) => isShown.has(to))
      .map((to) => ({
        from,
        to,
        isBack: loops[blocks[to].loop]?.header === to && isInside(from, blocks[to].loop),
      })),
  );
  // Back edges are laid out in reverse, so that a loop's header stays on top.
  const ends = ({ from, to, isBack }: (typeof edges)[number]) =>
    isBack ? { v: String(to), w: String(from), name: "back" } : { v: String(from), w: String(to) };
  for (const edge of edges)
    if (edge.from !== edge.to)
      graph.setEdge(ends(edge), { weight: edge.to === edge.from + 1 ? 4 : 1 });
  layout(graph);

  const boxOf = (node: string, index: number): Box => {
    const { x = 0, y = 0, width, height } = graph.node(node);
    return { index, x: x - width / 2, y: y - height / 2, width, height };
  };
  const pointsOf = (edge: (typeof edges)[number]) => {
    if (edge.from !== edge.to) {
      const points = graph.edge(ends(edge)).points ?? [];
      return edge.isBack ? points.toReversed() : points;
    }
    const { x, y, width, height } = boxOf(String(edge.from), edge.from);
    return [
      [0, height - 6],
      [12, height - 6],
      [12, 6],
      [0, 6],
    ].map(([dx, dy]) => ({ x: x + width + dx, y: y + dy }));
  };
  return {
    width: (graph.graph().width ?? 0) + 8,
    height: graph.graph().height ?? 0,
    blocks: shown.map((block) => boxOf(String(block), block)),
    loops: [...boxed].sort((x, y) => x - y).map((loop) => boxOf(`loop${loop}`, loop)),
    edges: edges.map((edge) => ({ points: pointsOf(edge), isBack: edge.isBack })),
  };
}
