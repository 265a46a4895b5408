// The files that are open.

import { Engine } from "../engine/client";
import type { FunctionInfo } from "../engine/types";
import { fetchExample } from "./example";
import { parseDocument } from "./fields";
import { messageOf } from "./format";
import { type Receipt, type Sidecar, readReceipt, readSidecar } from "./published";
import { sha256 } from "./sha256";
import { type Timing, readTimings } from "./timings";

const largestDocument = 64 << 20;

export interface Binary {
  handle: number;
  /** No other open binary has it. */
  name: string;
  isExample: boolean;
  images: number;
  listedImages: number;
  functions: FunctionInfo[];
}

export interface Loaded<T> {
  name: string;
  isExample: boolean;
  sha256: string;
  contents: T;
}

export class Workspace {
  readonly engine = new Engine();
  binaries: Binary[] = [];
  // These have the newest first.
  receipts: Loaded<Receipt>[] = [];
  sidecars: Loaded<Sidecar>[] = [];
  timings: Loaded<Timing[]>[] = [];
  errors: string[] = [];
  isExamplePending = true;
  /** Called after each change. */
  onChange?: () => void;

  #nextHandle = 0;
  readonly #imageHashes = new Map<string, Promise<string>>();

  async addExample(): Promise<void> {
    try {
      await this.add(await fetchExample(), true);
    } catch (error) {
      this.report(`The example was not opened: ${messageOf(error)}`);
    }
    this.isExamplePending = false;
    this.onChange?.();
  }

  /** A file that can't be read is reported, and leaves the others as they are. */
  async add(files: File[], isExample = false): Promise<void> {
    for (const file of files) {
      try {
        if (/\.(json|csv)$/i.test(file.name)) await this.#addDocument(file, isExample);
        else await this.#addBinary(file, isExample);
      } catch (error) {
        this.report(`${file.name}: ${messageOf(error)}`);
      }
    }
    this.onChange?.();
  }

  report(error: string): void {
    this.errors = [...this.errors.filter((other) => other !== error), error];
    this.onChange?.();
  }

  dismiss(error: string): void {
    this.errors = this.errors.filter((other) => other !== error);
    this.onChange?.();
  }

  nameOf(info: FunctionInfo): string {
    return this.binaries.find((binary) => binary.handle === info.file)?.name ?? "";
  }

  imageHash({ file, image }: FunctionInfo): Promise<string> {
    const key = `${file}:${image}`;
    const hash = this.#imageHashes.get(key) ?? this.engine.call("image", file, image).then(sha256);
    this.#imageHashes.set(key, hash);
    return hash;
  }

  async #addBinary(file: File, isExample: boolean): Promise<void> {
    const handle = this.#nextHandle++;
    const images = await this.engine.call("open", handle, file);
    let name = file.name;
    for (let copy = 2; this.binaries.some((other) => other.name === name); copy++)
      name = `${file.name} (${copy})`;
    const binary: Binary = { handle, name, isExample, images, listedImages: 0, functions: [] };
    this.binaries = [...this.binaries, binary];
    try {
      while (binary.listedImages < images) {
        const part = await this.engine.call("list", handle, binary.listedImages + 1, images);
        binary.functions = binary.functions.concat(part.functions);
        binary.listedImages = part.next - 1;
        this.binaries = [...this.binaries];
        this.onChange?.();
      }
      if (!binary.functions.length) throw new Error("the file holds no kernel");
    } catch (error) {
      this.binaries = this.binaries.filter((other) => other !== binary);
      throw error;
    }
  }

  async #addDocument(file: File, isExample: boolean): Promise<void> {
    if (file.size > largestDocument) throw new Error("it exceeds the limit of 64 MiB");
    const bytes = await file.arrayBuffer();
    const source = new TextDecoder().decode(bytes);
    const about = { name: file.name, isExample, sha256: await sha256(bytes) };
    if (/\.csv$/i.test(file.name)) {
      this.timings = [{ ...about, contents: readTimings(source) }, ...this.timings];
      return;
    }
    const document = parseDocument(source, ["resass-receipt", "resass-launch"]);
    if (document.format === "resass-receipt")
      this.receipts = [{ ...about, contents: readReceipt(document, "") }, ...this.receipts];
    else this.sidecars = [{ ...about, contents: readSidecar(document, "") }, ...this.sidecars];
  }
}
