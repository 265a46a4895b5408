// The receipts, sidecars and timings that are open.

import type { Build } from "./builds";
import { parseDocument } from "./fields";
import { largestDocument } from "./limits";
import { type Receipt, type Sidecar, readReceipt, readSidecar } from "./published";
import { sha256 } from "./sha256";
import { type Timing, readTimings } from "./timings";

interface Contents {
  receipt: Receipt;
  sidecar: Sidecar;
  timings: Timing[];
}
export type DocumentKind = keyof Contents;

export type Loaded<Kind extends DocumentKind = DocumentKind> = {
  [Each in Kind]: {
    kind: Each;
    contents: Contents[Each];
    name: string;
    sha256: string;
    isExample: boolean;
    /** The folder or archive that it came in. */
    owner?: Build;
  };
}[Kind];

export const isDocumentName = (name: string): boolean => /\.(json|csv)$/i.test(name);

export async function readDocument(name: string, blob: Blob, isExample: boolean): Promise<Loaded> {
  if (blob.size > largestDocument) throw new Error("it exceeds the limit of 64 MiB");
  const bytes = await blob.arrayBuffer();
  const source = new TextDecoder().decode(bytes);
  const about = { name, isExample, sha256: await sha256(bytes) };
  if (/\.csv$/i.test(name)) return { ...about, kind: "timings", contents: readTimings(source) };
  const document = parseDocument(source, ["resass-receipt", "resass-launch"]);
  return document.format === "resass-receipt"
    ? { ...about, kind: "receipt", contents: readReceipt(document, "") }
    : { ...about, kind: "sidecar", contents: readSidecar(document, "") };
}
