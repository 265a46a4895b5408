// Runs the C++ engine. It reads the user's files in slices, and sends them nowhere.

import { decompress as decompressZstd } from "fzstd";
import { decompressBlock as decompressLz4 } from "lz4js";
import createModule, { type Host, type Module } from "resass-engine";
import { serve } from "../workers/remote";
import { type Calls, type FunctionInfo, type Id, type Launch, type Summary, idOf } from "./types";

/** Takes steps until one gives nothing, or a moment has passed. */
function forAMoment<T>(step: (count: number) => T | undefined): T[] {
  const results: T[] = [];
  for (const end = performance.now() + 80; !results.length || performance.now() < end;) {
    const result = step(results.length);
    if (result === undefined) break;
    results.push(result);
  }
  return results;
}

const files = new Map<number, Blob>();
let nextJob = 0;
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

async function copy(file: number): Promise<void> {
  const [original, partBytes] = [files.get(file)!, 8 << 20];
  const parts: Blob[] = [];
  for (let start = 0; start < original.size; start += partBytes)
    parts.push(new Blob([await original.slice(start, start + partBytes).arrayBuffer()]));
  const whole = new Blob(parts);
  // A browser that has no room for it says so only when it is read.
  await whole.slice(-1).arrayBuffer();
  if (files.has(file)) files.set(file, whole);
}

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
  const open = (file: number) => {
    if (!files.has(file)) throw new Refusal("the file was closed");
    return Number(text(module._resass_open(file, files.get(file)!.size)));
  };
  const choose = (side: number, id: Id | null, launch?: Launch) => {
    if (id) open(id[0]);
    const { threads = 0, dynamicSharedBytes = 0 } = launch ?? {};
    bytes(module._resass_choose(side, ...(id ?? [0, 0, 0]), threads, dynamicSharedBytes));
  };

  return {
    open(file, contents) {
      files.set(file, contents);
      return open(file);
    },
    // If the copy fails, the file itself stays in use.
    keep: (file) => void copy(file).catch(() => undefined),
    close(file) {
      files.delete(file);
      module._resass_close(file);
    },
    list(file, first, last) {
      open(file);
      const images = forAMoment((done) =>
        first + done > last ? undefined : text(module._resass_list(file, first + done)),
      );
      const functions = images.flatMap((image) => JSON.parse(image) as FunctionInfo[]);
      return { functions, next: first + images.length };
    },
    image(file, image) {
      open(file);
      return bytes(module._resass_image(file, image)).slice();
    },
    compare(...choices) {
      choices.forEach(({ info, launch }, side) => choose(side, idOf(info), launch));
      return text(module._resass_view());
    },
    summarize: (pairs) =>
      forAMoment((done) => {
        if (done === pairs.length) return undefined;
        pairs[done].forEach((id, side) => choose(side, id));
        return JSON.parse(text(module._resass_summary())) as Summary;
      }),
    startJob(...given) {
      const job = nextJob++;
      given.forEach((it, side) => {
        for (const file of "id" in it ? [it.id[0]] : it.files) {
          open(file);
          if ("id" in it) bytes(module._resass_job_image(job, side, ...it.id, +it.isNamed));
          else bytes(module._resass_job_file(job, side, file));
        }
      });
      return job;
    },
    continueJob: (job, isReport) =>
      forAMoment(() => text(module._resass_job_step(job, +isReport)) || undefined),
    endJob: (job) => module._resass_job_end(job),
  };
}

const start = () => createModule({ host }).then(callsOf);
let engine = start();

serve<Calls>(
  () => engine,
  (error) => {
    if (error instanceof Refusal) return error.message;
    engine = start();
    return `the engine stopped, perhaps for lack of memory (${String(error)})`;
  },
);
