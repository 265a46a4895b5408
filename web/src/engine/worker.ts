// Runs the C++ engine. It reads the user's files in slices, and sends them nowhere.

import { decompress as decompressZstd } from "fzstd";
import { decompressBlock as decompressLz4 } from "lz4js";
import createModule, { type Host, type Module } from "resass-engine";
import type { Calls, Choice, FunctionInfo, Reply, Request } from "./types";

/** How long one request lists, so that a comparison can come in between. */
const listingMilliseconds = 150;

const files = new Map<number, Blob>();
const reader = new FileReaderSync();

const host: Host = {
  read(file, offset, into) {
    try {
      const bytes = reader.readAsArrayBuffer(files.get(file)!.slice(offset, offset + into.length));
      into.set(new Uint8Array(bytes));
      return bytes.byteLength === into.length;
    } catch {
      return false;
    }
  },
  decompress(isZstd, stored, into) {
    try {
      if (!isZstd) return decompressLz4(stored, into, 0, stored.length, 0) === into.length;
      const bytes = decompressZstd(stored);
      into.set(bytes);
      return bytes.length === into.length;
    } catch {
      return false;
    }
  },
};

/** The engine refused a request, and is still sound. */
class Refusal extends Error {}

function callsOf(module: Module): Calls {
  const bytes = (succeeded: number) => {
    const start = module._resass_result_data();
    const result = module.HEAPU8.subarray(start, start + module._resass_result_size());
    if (!succeeded) throw new Refusal(new TextDecoder().decode(result));
    return result;
  };
  const text = (succeeded: number) => new TextDecoder().decode(bytes(succeeded));
  // Opening a file again costs nothing, and after a restart it is needed.
  const open = (file: number) => Number(text(module._resass_open(file, files.get(file)!.size)));
  const compare = (...choices: Choice[]) => {
    for (const { info } of choices) open(info.file);
    return module._resass_compare(
      ...choices.flatMap(({ info, launch }) => [
        ...[info.file, info.image, info.index],
        ...[launch?.threads ?? 0, launch?.dynamicSharedBytes ?? 0],
      ]),
    );
  };

  return {
    open(file, contents) {
      files.set(file, contents);
      return open(file);
    },
    list(file, next, last) {
      open(file);
      const images: FunctionInfo[][] = [];
      const end = performance.now() + listingMilliseconds;
      do images.push(JSON.parse(text(module._resass_list(file, next++))) as FunctionInfo[]);
      while (next <= last && performance.now() < end);
      return { functions: images.flat(), next };
    },
    image(file, image) {
      open(file);
      return bytes(module._resass_image(file, image)).slice();
    },
    compare: (a, b) => text(compare(a, b)),
    report(a, b) {
      bytes(compare(a, b));
      return text(module._resass_report());
    },
  };
}

const start = () => createModule({ host }).then(callsOf);
let engine = start();

async function answer({ id, name, parameters }: Request): Promise<Reply> {
  try {
    const calls = await engine;
    return { id, value: (calls[name] as (...all: unknown[]) => unknown)(...parameters) };
  } catch (error) {
    if (error instanceof Refusal) return { id, error: error.message };
    engine = start();
    return { id, error: `the engine stopped, perhaps for lack of memory (${String(error)})` };
  }
}

let previous = Promise.resolve();
onmessage = ({ data }: MessageEvent<Request>) => {
  previous = previous.then(async () => postMessage(await answer(data)));
};
