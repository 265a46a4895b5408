// What a file is, by its first bytes, or for text by its name.

export interface Member {
  /** Within its folder or archive. */
  path: string;
  blob: Blob;
}

/** A file, or a folder with the files that it holds. */
export type Dropped = { name: string } & ({ blob: Blob } | { members: () => Promise<Member[]> });

export const headBytes = 512;

const signatures = [
  ["code", 0, "\x7fELF"],
  ["code", 0, "\x50\xed\x55\xba"],
  ["code", 0, "!<arch>\n"],
  ["zip", 0, "PK\x03\x04"],
  ["zip", 0, "PK\x05\x06"],
  ["gzip", 0, "\x1f\x8b"],
  ["zstd", 0, "\x28\xb5\x2f\xfd"],
  ["xz", 0, "\xfd7zXZ"],
  ["bzip2", 0, "BZh"],
  ["7z", 0, "7z\xbc\xaf"],
  ["tar", 257, "ustar"],
] as const;
export type Kind = (typeof signatures)[number][0];

export const kindOf = (head: Uint8Array): Kind | undefined =>
  signatures.find(([, offset, magic]) =>
    [...magic].every((letter, i) => head[offset + i] === letter.charCodeAt(0)),
  )?.[0];

export const kindOfBlob = async (blob: Blob): Promise<Kind | undefined> =>
  kindOf(new Uint8Array(await blob.slice(0, headBytes).arrayBuffer()));

/** Of the many documents that a folder or an archive may hold, those that resass wrote. */
export const isPublished = (path: string): boolean =>
  /\.(receipt|launch)\.json$|(^|\/)timings\.csv$/i.test(path);

/** Among the members, compressed data and documents are no archives to look into. */
export const isArchiveName = (path: string): boolean =>
  /\.(whl|zip|conda|tar|tgz|tar\.(gz|zst))$/i.test(path);

/** A wheel has thousands of these, and looking into each would take longer than its code. */
export const isSourceName = (path: string): boolean =>
  /\.(py[ci]?|[ch](pp|c|xx)?|cuh?|inc|txt|md|rst|cmake|ya?ml)$/i.test(path);

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
