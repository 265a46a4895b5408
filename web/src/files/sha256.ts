export async function sha256(bytes: BufferSource): Promise<string> {
  if (!isSecureContext) throw new Error("a browser checks hashes only on HTTPS or localhost");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * Tells files apart. It is the SHA-256 of one of up to 64 MiB. A larger one gives its size and 64
 * pieces from its start, where a linker puts the build's id, to its end.
 */
export async function fingerprint(blob: Blob): Promise<string> {
  const [wholeBytes, pieces, pieceBytes] = [64 << 20, 64, 1 << 18];
  if (blob.size <= wholeBytes) return sha256(await blob.arrayBuffer());
  const samples = Array.from({ length: pieces }, (_, i) => {
    const start = Math.floor((i * (blob.size - pieceBytes)) / (pieces - 1));
    return blob.slice(start, start + pieceBytes);
  });
  return fingerprint(new Blob([String(blob.size), ...samples]));
}
