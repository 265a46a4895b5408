// Takes from a wheel, a zip or a tar file the members that the page can use.

import { BlobReader, ZipReader, configure } from "@zip.js/zip.js/lib/zip-core-native.js";
import { Decompress } from "fzstd";
import { createTarDecoder } from "modern-tar";
import {
  type Kind,
  type Member,
  headBytes,
  isArchiveName,
  isPublished,
  isSourceName,
  kindOf,
  kindOfBlob,
} from "../files/kinds";
import { checkEntries, deepestNesting, mostUnpackedBytes } from "../files/limits";
import { messageOf } from "../model/format";
import { serve } from "./remote";

type Bytes = Uint8Array<ArrayBuffer>;
type Stream = ReadableStream<Bytes>;

configure({ useWebWorkers: false });

function zstd(): TransformStream<Bytes, Bytes> {
  let decoder: Decompress;
  return new TransformStream({
    start(controller) {
      decoder = new Decompress((chunk) => chunk.length && controller.enqueue(chunk.slice()));
    },
    transform: (chunk) => void decoder.push(chunk),
    flush: () => void decoder.push(new Uint8Array(), true),
  });
}

/** The stream's kind, and the whole stream again. */
async function peek(stream: Stream): Promise<[Kind | undefined, Stream]> {
  const reader = stream.getReader();
  const seen: Bytes[] = [];
  const head: number[] = [];
  while (head.length < headBytes) {
    const { value } = await reader.read();
    if (!value) break;
    seen.push(value);
    head.push(...value.subarray(0, headBytes));
  }
  const whole = new ReadableStream<Bytes>({
    async pull(controller) {
      const chunk = seen.shift() ?? (await reader.read()).value;
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel: () => reader.cancel(),
  });
  return [kindOf(new Uint8Array(head)), whole];
}

/** A browser's own `Response.blob` would hide why the stream failed. */
async function collect(stream: Stream): Promise<Blob> {
  const partBytes = 16 << 20;
  const parts: Blob[] = [];
  let [chunks, size] = [[] as Bytes[], 0];
  const reader = stream.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    chunks.push(read.value);
    if ((size += read.value.length) < partBytes) continue;
    parts.push(new Blob(chunks));
    [chunks, size] = [[], 0];
  }
  return new Blob([...parts, ...chunks]);
}

class Unpacker {
  readonly members: Member[] = [];
  #entries = 0;
  #bytes = 0;

  async archive(blob: Blob, prefix: string, depth: number): Promise<void> {
    if (depth > deepestNesting)
      throw new Error(`it exceeds the limit of ${deepestNesting} archives in one another`);
    const outer = await kindOfBlob(blob);
    if (outer === "zip") return this.#zip(blob, prefix, depth);
    if (outer !== "tar" && outer !== "gzip" && outer !== "zstd")
      throw new Error(`this page can't unpack ${outer ?? "its format"}; unpack it and drop that`);
    const decoder =
      outer === "gzip" ? new DecompressionStream("gzip") : outer === "zstd" ? zstd() : undefined;
    const [inner, stream] = await peek(
      decoder ? blob.stream().pipeThrough(decoder) : blob.stream(),
    );
    if (inner !== "tar") throw new Error("it is compressed, but no tar file; unpack it first");
    const reader = stream.pipeThrough(createTarDecoder({ strict: true })).getReader();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const { header, body } = read.value;
      this.#charge(header.size);
      await this.#member(prefix + header.name.replace(/^\.\//, ""), body as Stream, depth);
    }
  }

  async #zip(blob: Blob, prefix: string, depth: number): Promise<void> {
    const files = [];
    for await (const entry of new ZipReader(new BlobReader(blob)).getEntriesGenerator()) {
      this.#charge(entry.uncompressedSize);
      if (!entry.directory && !isSourceName(entry.filename)) files.push(entry);
    }
    for (const file of files) {
      let failure: TransformStreamDefaultController;
      const pipe = new TransformStream<Bytes, Bytes>({ start: (it) => void (failure = it) });
      file.getData(pipe.writable, { checkSignature: true }).catch((error) => failure.error(error));
      await this.#member(prefix + file.filename, pipe.readable, depth);
    }
  }

  async #member(path: string, body: Stream, depth: number): Promise<void> {
    const [kind, stream] = await peek(body);
    if (kind === "code" || isPublished(path))
      this.members.push({ path, blob: await collect(stream) });
    else if (kind && isArchiveName(path))
      await this.archive(await collect(stream), `${path}/`, depth + 1);
    else await stream.cancel();
  }

  /** Both formats hold a member to the size that they state for it. */
  #charge(bytes: number): void {
    checkEntries(++this.#entries);
    if ((this.#bytes += bytes) > mostUnpackedBytes)
      throw new Error("it exceeds the limit of 8 GiB unpacked");
  }
}

const calls = {
  async unpack(archive: Blob): Promise<Member[]> {
    const unpacker = new Unpacker();
    await unpacker.archive(archive, "", 1);
    return unpacker.members;
  },
};
export type UnpackCalls = typeof calls;

serve(
  () => calls,
  (error) => `the archive was not opened: ${messageOf(error) || "it is damaged"}`,
);
