// The files that are open, and the page's one message.

import type { Calls, Engine, FunctionInfo } from "../engine/types";
import { messageOf } from "../model/format";
import { Remote } from "../workers/remote";
import { type Build, functionsOf, holds } from "./builds";
import type { DocumentKind, Loaded } from "./documents";
import type { Dropped } from "./kinds";
import { Reader, listMore } from "./reader";
import { fingerprint, sha256 } from "./sha256";

export interface Line {
  text: string;
  isFailure?: boolean;
  action?: { label: string; run: () => void };
}

export interface Added {
  builds: Build[];
  documents: Loaded[];
}

export class Workspace {
  readonly engine: Engine = new Remote<Calls>(
    new Worker(new URL("../engine/worker.ts", import.meta.url), { type: "module" }),
  );
  // Each change makes a new array.
  builds: Build[] = [];
  /** The newest first. */
  documents: Loaded[] = [];
  /** What the user's last action led to. */
  message: Line[] = [];
  /** The names of what is being read or unpacked. */
  opening: string[] = [];
  /** Called after each change. */
  onChange?: () => void;

  readonly #imageHashes = new Map<string, Promise<string>>();

  get own(): Build[] {
    return this.builds.filter((build) => !build.isExample);
  }

  /** Replaces the message. */
  say(...lines: Line[]): void {
    this.message = lines;
    this.onChange?.();
  }

  /** Adds to the message. */
  sayAlso(...lines: Line[]): void {
    this.say(...this.message, ...lines);
  }

  /** A file that can't be read is reported, and leaves the others as they are. */
  async add(dropped: Dropped[], isExample = false): Promise<Added> {
    const added: Added = { builds: [], documents: [] };
    for (const each of dropped) {
      const reader = new Reader(this.engine, isExample);
      if (!isExample) this.opening = [...this.opening, each.name];
      this.onChange?.();
      try {
        await reader.read(each);
        const owner = reader.binaries.length
          ? await this.#addBuild(each.name, reader, isExample)
          : undefined;
        if (owner) added.builds.push(owner);
        for (const document of reader.documents) added.documents.push({ ...document, owner });
      } catch (error) {
        reader.problems.push(`${each.name}: ${messageOf(error)}`);
      }
      if (!isExample) this.opening = this.opening.toSpliced(this.opening.indexOf(each.name), 1);
      this.sayAlso(...reader.problems.map((text) => ({ text, isFailure: true })));
    }
    const fresh = new Set(added.documents.map((document) => document.sha256));
    const kept = this.documents.filter((it) => it.isExample !== isExample || !fresh.has(it.sha256));
    if (added.documents.length) this.documents = [...added.documents.toReversed(), ...kept];
    this.onChange?.();
    return added;
  }

  close(closed: Build | Loaded): void {
    this.builds = this.builds.filter((build) => build !== closed);
    this.documents = this.documents.filter((it) => it !== closed && it.owner !== closed);
    if ("binaries" in closed)
      for (const { handle } of closed.binaries) void this.engine.call("close", handle);
    this.onChange?.();
  }

  documentsOf<Kind extends DocumentKind>(kind: Kind, isExample: boolean): Loaded<Kind>[] {
    return this.documents.filter(
      (document) => document.kind === kind && document.isExample === isExample,
    ) as unknown as Loaded<Kind>[];
  }

  buildOf(info: FunctionInfo): Build | undefined {
    return this.builds.find((build) => holds(build, info));
  }

  /** The very file, also in a folder. */
  fileOf(info: FunctionInfo): Build | undefined {
    const build = this.buildOf(info);
    return build?.members.find((member) => holds(member, info)) ?? build;
  }

  nameOf(info: FunctionInfo): string {
    return this.fileOf(info)?.label ?? "";
  }

  imageHash({ file, image }: FunctionInfo): Promise<string> {
    const key = `${file}:${image}`;
    const hash = this.#imageHashes.get(key) ?? this.engine.call("image", file, image).then(sha256);
    this.#imageHashes.set(key, hash);
    return hash;
  }

  async #addBuild(
    name: string,
    { binaries, isPacked }: Reader,
    isExample: boolean,
  ): Promise<Build> {
    const all = new Blob(binaries.map((binary) => `${binary.fingerprint} ${binary.path}\n`));
    const whole = binaries.length > 1 ? await fingerprint(all) : binaries[0].fingerprint;
    const others = isExample ? [] : this.own;
    let label = name;
    for (let copy = 2; others.some((other) => other.label === label); copy++)
      label = `${name} (${copy})`;
    const listed = Promise.resolve().then(() => this.#list(build));
    const common = { isExample, listed, members: [] };
    const build: Build = { ...common, name, label, fingerprint: whole, isPacked, binaries };
    if (isPacked)
      build.members = binaries.map((binary) => ({
        ...common,
        name: `${name}/${binary.path}`,
        label: `${label}/${binary.path}`,
        fingerprint: binary.fingerprint,
        isPacked: false,
        binaries: [binary],
      }));
    this.builds = [...this.builds, build];
    return build;
  }

  async #list(build: Build): Promise<void> {
    try {
      for (const binary of build.binaries)
        while (binary.listedImages < binary.images) {
          await listMore(this.engine, binary);
          this.builds = [...this.builds];
          this.onChange?.();
        }
      if (!functionsOf(build).length) throw new Error("the file holds no kernel");
    } catch (error) {
      if (!this.builds.includes(build)) return;
      this.close(build);
      this.sayAlso({ text: `${build.label}: ${messageOf(error)}`, isFailure: true });
    }
  }
}
