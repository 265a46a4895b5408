import type { JSX } from "preact";
import { type Side, sides } from "../engine/types";
import { isListed } from "../files/builds";
import type { Workspace } from "../files/workspace";
import { classes } from "../model/format";
import type { Link } from "../model/link";
import { type Found, nameIn } from "../model/references";

export function Message({ workspace }: { workspace: Workspace }): JSX.Element | null {
  const { message } = workspace;
  if (!message.length) return null;
  return (
    <div class={classes("banner message", message.some((line) => line.isFailure) && "failure")}>
      <div>
        {message.map(({ text, isFailure, action }, index) => (
          <p key={index} role={isFailure ? "alert" : undefined}>
            {text}{" "}
            {action && (
              <button class="plain more" onClick={action.run}>
                {action.label}
              </button>
            )}
          </p>
        ))}
      </div>
      <button class="close" aria-label="Dismiss" onClick={() => workspace.say()}>
        ×
      </button>
    </div>
  );
}

/** What the user should know of the files that are shown. */
export function Remark({
  link,
  found,
}: {
  link: Link;
  found: Record<Side, Found>;
}): JSX.Element | null {
  const [a, b] = sides.map((side) => found[side].build);
  if (!a || !b) return null;
  if (link.a?.position || link.b?.position)
    return (
      <p class="banner remark">
        This link is from an earlier version of the page. It gives only positions in files of these
        names, so other files would show other functions.
      </p>
    );
  if (a.isExample && b.isExample)
    return (
      <p class="banner remark example">
        <span>
          <b>This is an example:</b> a kernel of FlashAttention-2 beside its conversion for Hopper.
          To compare two builds of your own, drop them on this page or press <b>Open files</b>.
        </span>
      </p>
    );
  if (a === b && link.view === "functions")
    return <p class="banner remark">Both sides hold {a.label}. Drop another build to compare.</p>;
  return null;
}

/** Why the link can't be shown, or not yet. */
export function obstacleTo(link: Link, found: Record<Side, Found>): string | undefined {
  if (link.isNewer)
    return "This link is from a newer version of the page, which this one can't read.";
  const missing = sides.flatMap((side) => (link[side] && !found[side].build ? [link[side]] : []));
  if (missing.length) {
    const files = new Map(missing.map((file) => [file.id ?? file.label, nameIn(file)]));
    const names = [...files.values()];
    const list = names[0] === names[1] ? `two builds of ${names[0]}` : names.join(" and ");
    return `This link needs ${list}. Drop the same ${names.length > 1 ? "files" : "file"} here.`;
  }
  if (!found.a.build || !found.b.build) return "Drop cubins, libraries, wheels or folders here.";
  if (link.view === "functions") return undefined;
  for (const side of sides) {
    const [{ build, info }, named, position] = [
      found[side],
      link[side]?.function,
      link[side]?.position,
    ];
    if (info || !(named ?? position)) continue;
    if (!isListed(build!)) return `Listing ${build!.label}…`;
    return named
      ? `${build!.label} has no function ${named.symbol} for ${named.arch}.`
      : `${build!.label} has no function at the link's position, so it is another file.`;
  }
  return found.a.info || found.b.info ? undefined : "Pick a function, here or among all functions.";
}
