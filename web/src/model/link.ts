// All that decides what the page shows. It is kept in the address's fragment, which no server sees.

import { type CosmeticClass, type FunctionInfo, type Side, cosmeticClasses } from "../engine/types";
import { addressOf, instructionBytes } from "./format";
import type { Workspace } from "./workspace";

export const views = ["overview", "code", "graph", "conversion"] as const;

export interface Place {
  side: Side;
  index: number;
}

export interface Link {
  view: (typeof views)[number];
  /** A function, as FILE:IMAGE:INDEX. Without them the example is shown. */
  a?: string;
  b?: string;
  ssa: boolean;
  control: boolean;
  /** Unset, it depends on how much the functions share. */
  layout?: "aligned" | "apart";
  shown: CosmeticClass[];
  at?: Place;
}

export function parseLink(fragment: string): Link {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const at = /^([ab]):([0-9a-f]{0,7}0)$/.exec(fields.get("at") ?? "");
  const shown = (fields.get("show") ?? "").split(",");
  return {
    view: views.find((view) => view === fields.get("view")) ?? "overview",
    a: fields.get("a") ?? undefined,
    b: fields.get("b") ?? undefined,
    ssa: fields.has("ssa"),
    control: fields.has("control"),
    layout: (["aligned", "apart"] as const).find((layout) => layout === fields.get("layout")),
    shown: cosmeticClasses.filter((name) => shown.includes(name)),
    at: at ? { side: at[1] as Side, index: parseInt(at[2], 16) / instructionBytes } : undefined,
  };
}

export function formatLink({ view, a, b, ssa, control, layout, shown, at }: Link): string {
  const fields = {
    ...{ view, a, b, layout },
    ssa: ssa && "1",
    control: control && "1",
    show: shown.join(),
    at: at && `${at.side}:${addressOf(at.index)}`,
  };
  const spell = (value: string) =>
    encodeURIComponent(value).replace(/%3A|%2C/g, decodeURIComponent);
  const parts = Object.entries(fields).flatMap(([key, it]) => (it ? `${key}=${spell(it)}` : []));
  return `#${parts.join("&")}`;
}

export const referenceTo = (workspace: Workspace, info: FunctionInfo): string =>
  `${workspace.nameOf(info)}:${info.image}:${info.index}`;

export const fileIn = (reference: string): string => reference.replace(/:\d+:\d+$/, "");

export function resolve(workspace: Workspace, reference?: string): FunctionInfo | undefined {
  if (reference === undefined) return undefined;
  const [image, index] = reference.split(":").slice(-2).map(Number);
  return workspace.binaries
    .find((binary) => binary.name === fileIn(reference))
    ?.functions.find((info) => info.image === image && info.index === index);
}
