// Turns one dropped thing into binaries and documents.

import type { Engine } from "../engine/types";
import { compare } from "../model/collections";
import { messageOf } from "../model/format";
import { Remote } from "../workers/remote";
import type { UnpackCalls } from "../workers/unpack";
import type { Binary } from "./builds";
import { type Loaded, isDocumentName, readDocument } from "./documents";
import { type Dropped, type Member, isPublished, isSourceName, kindOfBlob } from "./kinds";
import { fingerprint } from "./sha256";

/** A browser can't read a file any more once it was rebuilt, so this much of a build is copied. */
const mostCopiedBytes = 256 << 20;
const membersAtOnce = 32;

let nextHandle = 0;

const byPath = (x: { path: string }, y: { path: string }) => compare(x.path, y.path);

export async function listMore(engine: Engine, binary: Binary): Promise<void> {
  const part = await engine.call("list", binary.handle, binary.listedImages + 1, binary.images);
  binary.functions = binary.functions.concat(part.functions);
  binary.listedImages = part.next - 1;
}

async function unpack(archive: Blob): Promise<Member[]> {
  const worker = new Worker(new URL("../workers/unpack.ts", import.meta.url), { type: "module" });
  const unpacker = new Remote<UnpackCalls>(worker);
  return unpacker.call("unpack", archive).finally(() => unpacker.stop());
}

export class Reader {
  readonly binaries: Binary[] = [];
  readonly documents: Loaded[] = [];
  /** Of members. The others are read all the same. */
  readonly problems: string[] = [];
  isPacked = false;
  #copiedBytes = 0;

  constructor(
    private readonly engine: Engine,
    private readonly isExample: boolean,
  ) {}

  /** Throws if nothing of it can be used. */
  async read(dropped: Dropped): Promise<void> {
    if ("members" in dropped) return this.#readMembers(dropped.name, await dropped.members());
    const { name, blob } = dropped;
    const kind = await kindOfBlob(blob);
    if (kind && kind !== "code") await this.#readMembers(name, await unpack(blob));
    else if (!kind && isDocumentName(name)) await this.#readDocument({ path: name, blob });
    else if (!(await this.#readBinary({ path: name, blob }, nextHandle++)))
      throw new Error("the file holds no kernel");
  }

  async #readMembers(name: string, members: Member[]): Promise<void> {
    this.isPacked = true;
    const read = async (member: Member) => {
      // The engine goes through the files in the order of their handles.
      const handle = nextHandle++;
      try {
        if (isPublished(member.path)) await this.#readDocument(member);
        else if ((await kindOfBlob(member.blob)) === "code") await this.#readBinary(member, handle);
      } catch (error) {
        // Most libraries and objects of a build are for the host alone.
        if (!/no CUDA code/.test(messageOf(error)))
          this.problems.push(`${name}/${member.path} is left out: ${messageOf(error)}`);
      }
    };
    const wanted = members.filter(({ path }) => !isSourceName(path)).sort(byPath);
    for (let first = 0; first < wanted.length; first += membersAtOnce)
      await Promise.all(wanted.slice(first, first + membersAtOnce).map(read));
    this.binaries.sort(byPath);
    if (!this.binaries.length && !this.documents.length) throw new Error("it holds no CUDA code");
  }

  async #readDocument({ path, blob }: Member): Promise<void> {
    this.documents.push(await readDocument(path, blob, this.isExample));
  }

  /** Returns whether it may have functions. A small file is listed whole. */
  async #readBinary({ path, blob }: Member, handle: number): Promise<boolean> {
    try {
      const images = await this.engine.call("open", handle, blob);
      if (blob instanceof File && this.#copiedBytes + blob.size <= mostCopiedBytes) {
        this.#copiedBytes += blob.size;
        await this.engine.call("keep", handle);
      }
      const binary: Binary = {
        handle,
        path,
        fingerprint: "",
        images,
        listedImages: 0,
        functions: [],
      };
      [binary.fingerprint] = await Promise.all([fingerprint(blob), listMore(this.engine, binary)]);
      if (binary.functions.length || binary.listedImages < images)
        return this.binaries.push(binary) > 0;
    } catch (error) {
      await this.engine.call("close", handle);
      throw error;
    }
    await this.engine.call("close", handle);
    return false;
  }
}
