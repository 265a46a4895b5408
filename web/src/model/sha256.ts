export async function sha256(bytes: BufferSource): Promise<string> {
  if (!isSecureContext) throw new Error("a browser checks hashes only on HTTPS or localhost");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
