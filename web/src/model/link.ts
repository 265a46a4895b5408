// All that decides what the page shows. It is kept in the address's fragment, which no server sees.

import { type CosmeticClass, type Side, cosmeticClasses, sides } from "../engine/types";
import { addressOf, instructionBytes } from "./format";

export const views = ["functions", "overview", "code", "graph", "conversion"] as const;
const version = "2";

export interface Place {
  side: Side;
  index: number;
}

/** A build, and perhaps one of its functions. */
export interface Reference {
  label: string;
  /** The start of the build's fingerprint. */
  id?: string;
  /** The image only tells apart functions of one name. */
  function?: { arch: string; image: number; symbol: string };
  /** All that a link of version 1 has beside the label. */
  position?: { image: number; index: number };
}

export interface Link {
  view: (typeof views)[number];
  /** Without them the example is shown. */
  a?: Reference;
  b?: Reference;
  /** It has a version that this page doesn't know. */
  isNewer?: boolean;

  // The table of functions.
  query: string;
  verdicts: string[];
  arch?: string;
  /** A column's key, with a minus sign in front for falling order. */
  sort?: string;

  // The code.
  ssa: boolean;
  control: boolean;
  /** Unset, it depends on how much the functions share. */
  layout?: "aligned" | "apart";
  shown: CosmeticClass[];
  at?: Place;
}

function parseReference(fields: URLSearchParams, side: Side): Reference | undefined {
  const [label, id] = [fields.get(side), fields.get(`${side}.id`)];
  if (label === null) return undefined;
  const old = id ? null : /^(.*):(\d+):(\d+)$/s.exec(label);
  if (old) return { label: old[1], position: { image: +old[2], index: +old[3] } };
  const named = /^([^:]*):(\d+):(.*)$/s.exec(fields.get(`${side}.fn`) ?? "");
  return {
    label,
    id: id || undefined,
    function: named ? { arch: named[1], image: +named[2], symbol: named[3] } : undefined,
  };
}

export function parseLink(fragment: string): Link {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const list = (key: string) => (fields.get(key) ?? "").split(",").filter(Boolean);
  const at = /^([ab]):([0-9a-f]{0,7}0)$/.exec(fields.get("at") ?? "");
  return {
    view: views.find((view) => view === fields.get("view")) ?? "overview",
    a: parseReference(fields, "a"),
    b: parseReference(fields, "b"),
    isNewer: (fields.get("v") ?? version) !== version,
    query: fields.get("q") ?? "",
    verdicts: list("only"),
    arch: fields.get("arch") ?? undefined,
    sort: fields.get("sort") ?? undefined,
    ssa: fields.has("ssa"),
    control: fields.has("control"),
    layout: (["aligned", "apart"] as const).find((layout) => layout === fields.get("layout")),
    shown: cosmeticClasses.filter((name) => list("show").includes(name)),
    at: at ? { side: at[1] as Side, index: parseInt(at[2], 16) / instructionBytes } : undefined,
  };
}

function referenceFields(side: Side, reference?: Reference): [string, string | undefined][] {
  if (!reference) return [];
  const { label, id, function: named, position } = reference;
  return [
    [side, position ? `${label}:${position.image}:${position.index}` : label],
    [`${side}.id`, id],
    [`${side}.fn`, named && `${named.arch}:${named.image}:${named.symbol}`],
  ];
}

export function formatLink(link: Link): string {
  const { view, layout, arch, sort, at } = link;
  const fields = {
    v: (link.a?.id ?? link.b?.id) && version,
    view,
    ...Object.fromEntries(sides.flatMap((side) => referenceFields(side, link[side]))),
    ...{ q: link.query, only: link.verdicts.join(), arch, sort, layout },
    ssa: link.ssa && "1",
    control: link.control && "1",
    show: link.shown.join(),
    at: at && `${at.side}:${addressOf(at.index)}`,
  };
  const present = Object.entries(fields).filter((field): field is [string, string] => !!field[1]);
  return `#${new URLSearchParams(present).toString().replace(/%3A|%2C/g, decodeURIComponent)}`;
}

/** What the link shows, apart from its switches. */
export const subjectOf = ({ view, a, b }: Link): string =>
  JSON.stringify([view, referenceFields("a", a), referenceFields("b", b)]);
