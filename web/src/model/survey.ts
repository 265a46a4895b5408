// All the functions of two builds, paired and compared bit by bit.

import { runJob } from "../engine/jobs";
import {
  type Engine,
  type FunctionInfo,
  type Id,
  type Pairing,
  type Side,
  type Summary,
  idOf,
} from "../engine/types";
import { type Build, asArgument, functionsOf, isListed } from "../files/builds";
import { groupBy } from "./collections";
import { messageOf } from "./format";

export interface Row extends Partial<Record<Side, FunctionInfo>> {
  key: string;
  /** Unset while it waits. */
  summary?: Summary;
}

const mostAsked = 500;

const pairingOf = ({ a, b }: Pick<Row, Side>): Pairing => [a ? idOf(a) : null, b ? idOf(b) : null];

/** As in the files, with the architectures that can be decoded first. */
const inOrder = (build: Build) =>
  functionsOf(build).sort((x, y) => Number(y.isSupported) - Number(x.isSupported));

const byArchAndSymbol = (all: FunctionInfo[]) =>
  new Map(
    [...groupBy(all, (info) => info.arch)].map(([arch, some]) => [
      arch,
      groupBy(some, (info) => info.symbol),
    ]),
  );

/**
 * The engine can pair only whole lists. Until it has, functions whose name occurs once on each side
 * are taken as pairs, so that verdicts come at once.
 */
export class Survey {
  /** Each change makes a new array. */
  rows: Row[] = [];
  isDone = false;
  failure?: string;
  /** These are compared before the others. */
  urgent: Row[] = [];

  #isPaired = false;
  #listed = -1;
  /** After a failure, so many pairs are asked for singly, to find the one that caused it. */
  #suspects = 0;
  readonly #known = new Map<string, Row>();

  constructor(
    private readonly engine: Engine,
    private readonly a: Build,
    private readonly b: Build,
  ) {}

  /** Goes on from where an earlier run was stopped. */
  async run(signal: AbortSignal, onChange: () => void): Promise<void> {
    try {
      while (!this.isDone && !signal.aborted) {
        const isWhole = isListed(this.a) && isListed(this.b);
        if (!this.#isPaired) this.#guessPairs();
        onChange();
        const isReady = (row: Row) => !row.summary && (this.#isPaired || (row.a && row.b));
        const next = [...new Set([...this.urgent, ...this.rows].filter(isReady))];
        if (next.length) await this.#compare(next.slice(0, this.#suspects ? 1 : mostAsked));
        else if (this.#isPaired) this.isDone = true;
        else if (isWhole) await this.#pair(signal);
        else await new Promise((resume) => setTimeout(resume, 50));
      }
    } catch (error) {
      this.failure = messageOf(error);
    }
    onChange();
  }

  #rowOf(a?: FunctionInfo, b?: FunctionInfo): Row {
    const key = pairingOf({ a, b }).join("/");
    const row = this.#known.get(key) ?? { key, a, b };
    this.#known.set(key, row);
    return row;
  }

  #guessPairs(): void {
    const [inA, inB] = [this.a, this.b].map(inOrder);
    if (this.#listed === inA.length + inB.length) return;
    this.#listed = inA.length + inB.length;
    const [namesA, namesB] = [inA, inB].map(byArchAndSymbol);
    this.rows = inA.map((info) => {
      const [own, others] = [namesA, namesB].map((all) => all.get(info.arch)?.get(info.symbol));
      return this.#rowOf(info, own?.length === 1 && others?.length === 1 ? others[0] : undefined);
    });
  }

  async #pair(signal: AbortSignal): Promise<void> {
    const all = [this.a, this.b].flatMap(inOrder);
    const byId = new Map(all.map((info) => [idOf(info).join(), info]));
    const infoOf = (id: Id | null) => byId.get(id?.join() ?? "");
    const rows: Row[] = [];
    for await (const parts of runJob(this.engine, [this.a, this.b].map(asArgument), false)) {
      if (signal.aborted) return;
      for (const [a, b] of parts.flatMap((part) => JSON.parse(part) as Pairing[]))
        rows.push(this.#rowOf(infoOf(a), infoOf(b)));
    }
    // They keep the order that they had so far.
    const order = new Map(all.map((info, index) => [info, index]));
    rows.sort((x, y) => order.get((x.a ?? x.b)!)! - order.get((y.a ?? y.b)!)!);
    [this.rows, this.#isPaired] = [rows, true];
  }

  async #compare(rows: Row[]): Promise<void> {
    this.#suspects = Math.max(0, this.#suspects - 1);
    try {
      const summaries = await this.engine.call("summarize", rows.map(pairingOf));
      summaries.forEach((summary, index) => (rows[index].summary = summary));
    } catch (error) {
      if (rows.length > 1) this.#suspects = rows.length;
      else rows[0].summary = { verdict: "declined", reasons: [messageOf(error)], a: {}, b: {} };
    }
    this.rows = [...this.rows];
  }
}
