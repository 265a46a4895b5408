// Runs Graphviz, and turns its answer into boxes and SVG paths.

import { instance } from "@viz-js/viz";
import { messageOf } from "../model/format";
import { serve } from "./remote";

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
  /** A back edge runs from its arrow to its source. */
  edges: { path: string; isBack: boolean }[];
}

/** Graphviz's format json0. Its y axis points up, and sizes are in inches. */
interface Laid {
  bb: string;
  objects?: { name: string; bb?: string; pos?: string; width?: string; height?: string }[];
  edges?: { pos: string; dir?: string }[];
}

const numbers = (text: string) => text.split(",").map(Number);

function convert({ bb, objects = [], edges = [] }: Laid): Drawing {
  const [, , width, height] = numbers(bb);
  const drawing: Drawing = { width, height, blocks: [], loops: [], edges: [] };
  for (const object of objects) {
    const index = Number(object.name.replace("cluster", ""));
    if (object.pos) {
      const [x, y] = numbers(object.pos);
      const [w, h] = [object.width, object.height].map((inches) => Math.round(72 * Number(inches)));
      drawing.blocks.push({ index, x: x - w / 2, y: height - y - h / 2, width: w, height: h });
    } else if (object.bb) {
      const [left, low, right, high] = numbers(object.bb);
      drawing.loops.push({
        index,
        x: left,
        y: height - high,
        width: right - left,
        height: high - low,
      });
    }
  }
  // A position is the arrow's tip, marked with its end, and then the points of Bézier curves.
  for (const { pos, dir } of edges) {
    const [tip, first, ...rest] = pos.split(" ").map((point) => {
      const [x, y] = numbers(point.replace(/^[se],/, ""));
      return `${x} ${height - y}`;
    });
    const curves = `${first}C${rest.join(" ")}`;
    const isBack = dir === "back";
    drawing.edges.push({ isBack, path: isBack ? `M${tip}L${curves}` : `M${curves}L${tip}` });
  }
  return drawing;
}

const calls = {
  draw: async (dot: string): Promise<Drawing> =>
    convert(JSON.parse((await instance()).renderString(dot, { format: "json0" })) as Laid),
};
export type LayoutCalls = typeof calls;

serve(() => calls, messageOf);
