// From a link's references to the open files, and back.

import type { FunctionInfo } from "../engine/types";
import { type Build, functionsOf, imageIn, withMembers } from "../files/builds";
import type { Workspace } from "../files/workspace";
import type { Reference } from "./link";

const idDigits = 12;

/** What one side shows. */
export interface Found {
  build?: Build;
  info?: FunctionInfo;
}

export const referenceTo = (build: Build, info?: FunctionInfo): Reference => ({
  label: build.label,
  id: build.fingerprint.slice(0, idDigits),
  function: info && { arch: info.arch, image: imageIn(build, info), symbol: info.symbol },
});

/** The name under which it was dropped. */
export const nameIn = ({ label }: Reference): string => label.replace(/ \(\d+\)(?=\/|$)/, "");

/** By its contents, whatever it is called now. Only a reference without an id goes by name. */
export function findBuild(workspace: Workspace, reference: Reference): Build | undefined {
  const { label, id } = reference;
  const [own, example] = [
    withMembers(workspace.own),
    workspace.builds.filter((it) => it.isExample),
  ];
  if (id) {
    const same = [...own, ...example].filter((build) => build.fingerprint.startsWith(id));
    return same.find((build) => build.label === label) ?? same.at(0);
  }
  // Version 1 numbered a file that had the name of one of the example's.
  const isTaken = example.some((build) => build.name === nameIn(reference));
  const copy = Number(/ \((\d+)\)$/.exec(label)?.[1] ?? 1);
  return isTaken
    ? [...example, ...own].filter((build) => build.name === nameIn(reference)).at(copy - 1)
    : own.find((build) => build.label === label);
}

export function resolve(workspace: Workspace, reference: Reference): Found {
  const build = findBuild(workspace, reference);
  const { function: named, position } = reference;
  if (!build || !(named ?? position)) return { build };
  const fitting = functionsOf(build).filter((info) =>
    named
      ? info.symbol === named.symbol && info.arch === named.arch
      : info.image === position?.image && info.index === position.index,
  );
  const exact = fitting.find((info) => imageIn(build, info) === named?.image);
  return { build, info: exact ?? fitting.at(0) };
}
