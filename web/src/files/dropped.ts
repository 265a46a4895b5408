// What the user dropped or chose, with folders as one thing each.

import { groupBy } from "../model/collections";
import type { Dropped, Member } from "./kinds";
import { checkEntries } from "./limits";

async function walk(root: FileSystemDirectoryEntry): Promise<Member[]> {
  const entries: FileSystemEntry[] = [root];
  for (const entry of entries) {
    if (!entry.isDirectory) continue;
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const read = () => new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    for (let batch = await read(); batch.length; batch = await read()) {
      checkEntries(entries.length - 1 + batch.length);
      for (const each of batch) entries.push(each);
    }
  }
  const files = entries.filter((entry) => entry.isFile) as FileSystemFileEntry[];
  return Promise.all(
    files.map(async (entry) => ({
      path: entry.fullPath.slice(root.fullPath.length + 1),
      blob: await new Promise<File>((...ends) => entry.file(...ends)),
    })),
  );
}

/** Must be called while the drop is being handled. */
export const fromDrop = ({ items }: DataTransfer): Dropped[] =>
  [...items].flatMap((item): Dropped[] => {
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory)
      return [{ name: entry.name, members: () => walk(entry as FileSystemDirectoryEntry) }];
    return fromFiles([item.getAsFile()].filter((file) => file !== null));
  });

export const fromFiles = (files: File[]): Dropped[] =>
  files.map((blob) => ({ name: blob.name, blob }));

/** From an input with `webkitdirectory`. */
export const fromFolders = (files: File[]): Dropped[] =>
  [...groupBy(files, (file) => file.webkitRelativePath.split("/")[0])].map(([name, inside]) => ({
    name,
    members() {
      checkEntries(inside.length);
      const pathOf = (file: File) => file.webkitRelativePath.slice(name.length + 1);
      return Promise.resolve(inside.map((blob) => ({ path: pathOf(blob), blob })));
    },
  }));
