// Saves what `resass diff --json` prints.

import { runJob } from "../engine/jobs";
import { type Argument, type Side, idOf, sides } from "../engine/types";
import { asArgument, functionsOf } from "../files/builds";
import type { Workspace } from "../files/workspace";
import type { Found } from "./references";

const fileName = "resass-diff.json";

const quoted = (word: string) =>
  /^[\w./+][\w./+-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** For the whole builds, or else for the two functions. Both sides must have what that takes. */
export async function saveReport(
  workspace: Workspace,
  found: Record<Side, Found>,
  isOfBuilds: boolean,
): Promise<void> {
  workspace.say({ text: `Writing ${fileName}…` });
  const builds = sides.map((side) => found[side].build!);
  await Promise.all(builds.map((build) => build.listed));
  let given: Argument[] = builds.map(asArgument);
  let words = builds.map((build) => quoted(build.name));
  let hasCommand = builds.every((build) => !build.isPacked);
  if (!isOfBuilds && builds.some((build) => functionsOf(build).length > 1)) {
    const [a, b] = sides.map((side) => found[side].info!);
    const isRenamed = a.symbol !== b.symbol;
    given = [
      { id: idOf(a), isNamed: true },
      { id: idOf(b), isNamed: isRenamed },
    ];
    words = [
      ...[a, b].map((info) => quoted(workspace.fileOf(info)!.name)),
      `--image ${a.image} --image-b ${b.image} --kernel ${quoted(a.symbol)}`,
      ...(isRenamed ? [`--kernel-b ${quoted(b.symbol)}`] : []),
    ];
    hasCommand = true;
  }

  const parts: Blob[] = [];
  for await (const texts of runJob(workspace.engine, given, true)) parts.push(new Blob(texts));
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob(parts, { type: "application/json" }));
  anchor.download = fileName;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
  const command = hasCommand ? ` It is the output of: resass diff ${words.join(" ")} --json` : "";
  workspace.say({ text: `Saved ${fileName}.${command}` });
}
