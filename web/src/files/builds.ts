// A build is what a side compares: one file with GPU code, or all those of a folder or an archive.

import type { Argument, FunctionInfo } from "../engine/types";

export interface Binary {
  handle: number;
  /** Within its folder or archive, or else the file's name. */
  path: string;
  fingerprint: string;
  images: number;
  listedImages: number;
  functions: FunctionInfo[];
}

export interface Build {
  /** As it was dropped. */
  name: string;
  /** The name, with a number if an open build had it already. */
  label: string;
  fingerprint: string;
  isExample: boolean;
  /** It is a folder or an archive. */
  isPacked: boolean;
  binaries: Binary[];
  /** If it is packed, each binary as a build of its own. */
  members: Build[];
  /** Settles once the functions are listed, or the build was closed. */
  listed: Promise<void>;
}

export const isListed = ({ binaries }: Build): boolean =>
  binaries.every((binary) => binary.listedImages === binary.images);

export const functionsOf = ({ binaries }: Build): FunctionInfo[] =>
  binaries.flatMap((binary) => binary.functions);

export const holds = ({ binaries }: Build, info: FunctionInfo): boolean =>
  binaries.some((binary) => binary.handle === info.file);

export const withMembers = (builds: Build[]): Build[] =>
  builds.flatMap((build) => [build, ...build.members]);

/** A function's image, counted through all the build's binaries. */
export function imageIn({ binaries }: Build, info: FunctionInfo): number {
  const own = binaries.findIndex((binary) => binary.handle === info.file);
  return binaries.slice(0, own).reduce((sum, binary) => sum + binary.images, info.image);
}

export const asArgument = ({ binaries }: Build): Argument => ({
  files: binaries.map((binary) => binary.handle),
});
