import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Side, sides } from "../engine/types";
import { type Build, isListed, withMembers } from "../files/builds";
import type { Loaded } from "../files/documents";
import type { Workspace } from "../files/workspace";
import { locate } from "../model/conversion";
import { classes } from "../model/format";
import type { Found } from "../model/references";

interface Props {
  workspace: Workspace;
  found: Record<Side, Found>;
  onChoose: (side: Side, build: Build) => void;
  onClose: (closed: Build | Loaded) => void;
}

function ReceiptState({
  workspace,
  receipt,
}: {
  workspace: Workspace;
  receipt: Loaded<"receipt">;
}) {
  const [lacking, setLacking] = useState<string[]>();
  useEffect(() => {
    let isWanted = true;
    locate(workspace, receipt).then(
      ({ a, b }) => isWanted && setLacking([...(a ? [] : ["original"]), ...(b ? [] : ["output"])]),
      () => isWanted && setLacking(undefined),
    );
    return () => {
      isWanted = false;
    };
  }, [workspace.builds, receipt]);
  if (!lacking || !workspace.own.every(isListed)) return null;
  return lacking.length ? (
    <small class="failed">no open file is its {lacking.join(" or ")}</small>
  ) : (
    <small class="passed">fits</small>
  );
}

function Progress({ binaries }: Build) {
  const sum = (key: "images" | "listedImages") => binaries.reduce((all, it) => all + it[key], 0);
  return <progress aria-label="Listing" value={sum("listedImages")} max={sum("images")} />;
}

/** The user's builds, and the documents that came by themselves. */
export function OpenFiles({ workspace, found, onChoose, onClose }: Props): JSX.Element | null {
  const documents = workspace.documents.filter(({ isExample, owner }) => !isExample && !owner);
  if (!workspace.own.length && !documents.length && !workspace.opening.length) return null;
  const closer = (closed: Build | Loaded, name: string) => (
    <button
      class="close"
      aria-label={`Close ${name}`}
      title="Close"
      onClick={() => onClose(closed)}
    >
      ×
    </button>
  );
  return (
    <ul class="files" aria-label="Open files">
      {workspace.own.map((build) => (
        <li key={build.label}>
          {sides.map((side) => {
            const isHeld = withMembers([build]).includes(found[side].build!);
            const label = `Use ${build.label} as ${side.toUpperCase()}`;
            return (
              <button
                key={side}
                class={classes("badge", side, !isHeld && "vacant")}
                aria-label={label}
                aria-pressed={isHeld}
                title={label}
                onClick={() => onChoose(side, build)}
              >
                {side.toUpperCase()}
              </button>
            );
          })}
          <span>{build.label}</span>
          {!isListed(build) && <Progress {...build} />}
          {closer(build, build.label)}
        </li>
      ))}
      {documents.toReversed().map((document) => (
        <li key={document.sha256}>
          <span>{document.name}</span>
          {document.kind === "receipt" && <ReceiptState workspace={workspace} receipt={document} />}
          {closer(document, document.name)}
        </li>
      ))}
      {workspace.opening.map((name) => (
        <li key={`opening ${name}`}>
          <span>{name}</span>
          <progress aria-label="Opening" />
        </li>
      ))}
    </ul>
  );
}
