import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FunctionInfo, Side } from "../engine/types";
import { type Build, functionsOf, withMembers } from "../files/builds";
import type { Workspace } from "../files/workspace";
import { classes, counted } from "../model/format";
import type { Found } from "../model/references";
import { abbreviate, searcher } from "../model/search";
import { Badge } from "./Badge";
import { VirtualList } from "./VirtualList";

interface Props {
  workspace: Workspace;
  side: Side;
  chosen: Found;
  onPick: (found: Found) => void;
}

/** The example's files are offered only while nothing else is, or while the side has one. */
const offered = ({ workspace, chosen }: Props): Build[] =>
  chosen.build?.isExample || !workspace.own.length ? workspace.builds : workspace.own;

function describe(workspace: Workspace, info: FunctionInfo): string {
  const size = info.isPtx ? "PTX" : counted(info.instructions, "instruction");
  const parts = [workspace.nameOf(info), info.arch, size];
  if (!info.isKernel) parts.push("device function");
  if (!info.isSupported) parts.push("not supported");
  return parts.join(" · ");
}

function Search(props: Props & { onClose: () => void }) {
  const { workspace, side, chosen, onPick, onClose } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const [query, setQuery] = useState("");
  const [cursor, setCursor] = useState({ row: 0 });

  // Of those that fit equally well, the side's own build and architecture come first.
  const all = useMemo(() => {
    const own = new Set(chosen.build?.binaries.map((binary) => binary.handle));
    return offered(props)
      .toReversed()
      .flatMap((whole) =>
        (whole.members.length ? whole.members : [whole]).flatMap((part) => {
          const file = part.label.toLowerCase();
          return functionsOf(part).map((info) => ({
            ...{ info, file },
            build: own.has(info.file) ? chosen.build : whole,
            nearness: 2 * Number(own.has(info.file)) + Number(info.arch === chosen.info?.arch),
          }));
        }),
      );
  }, [workspace.builds]);
  const found = useMemo(() => {
    const fitOf = searcher(query);
    return all
      .map((each) => ({ ...each, fit: fitOf(each.info, each.file) }))
      .filter(({ fit }) => fit)
      .sort((x, y) => y.fit - x.fit || y.nearness - x.nearness);
  }, [all, query]);

  const pick = (row: number) => {
    if (!found[row]) return;
    dialog.current?.close();
    onPick(found[row]);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setCursor({ row: Math.max(0, Math.min(found.length - 1, cursor.row + step)) });
    else if (event.key === "Enter") pick(cursor.row);
    else return;
    event.preventDefault();
  };
  const [lines, letterWidth] = [3, 7.3];
  const room = lines * Math.floor((Math.min(1000, 0.96 * innerWidth) - 50) / letterWidth);
  const nameAt = (row: number) => (found[row] as (typeof found)[number] | undefined)?.info.name;

  return (
    <dialog ref={dialog} onClose={onClose} aria-label={`Function ${side.toUpperCase()}`}>
      <div class="bar">
        <input
          type="search"
          placeholder="Name, architecture or file"
          aria-label="Search functions"
          value={query}
          onKeyDown={onKeyDown}
          onInput={({ currentTarget }) => {
            setQuery(currentTarget.value);
            setCursor({ row: 0 });
          }}
        />
        <span role="status">{counted(found.length, "function")}</span>
        <button aria-label="Close" onClick={() => dialog.current?.close()}>
          ×
        </button>
      </div>
      <VirtualList
        label="Functions"
        count={found.length}
        rowHeight={76}
        reveal={cursor}
        renderRow={(row) => (
          <button
            class={classes("candidate", row === cursor.row && "selected")}
            title={nameAt(row)}
            onClick={() => pick(row)}
          >
            <code>
              {abbreviate(found[row].info.name, room, [nameAt(row - 1), nameAt(row + 1)])}
            </code>
            <small>
              {describe(workspace, found[row].info)}
              {!found[row].info.isPtx && ` · image ${found[row].info.image}`}
            </small>
          </button>
        )}
      />
    </dialog>
  );
}

export function FunctionPicker(props: Props): JSX.Element {
  const { workspace, side, chosen } = props;
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button class={`picker ${side}`} title={chosen.info?.name} onClick={() => setOpen(true)}>
        <Badge side={side} />
        <code>{chosen.info?.name ?? "Pick a function"}</code>
        <small>{chosen.info ? describe(workspace, chosen.info) : chosen.build?.label}</small>
      </button>
      {isOpen && <Search {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

export function BuildPicker(props: Props): JSX.Element {
  const { side, chosen, onPick } = props;
  const builds = withMembers(offered(props));
  const binaries = chosen.build?.binaries ?? [];
  const functions = binaries.reduce((sum, binary) => sum + binary.functions.length, 0);
  return (
    <label class={`picker ${side}`}>
      <Badge side={side} />
      <select
        aria-label={`Build ${side.toUpperCase()}`}
        value={builds.indexOf(chosen.build!)}
        onChange={({ currentTarget }) => onPick({ build: builds[Number(currentTarget.value)] })}
      >
        {builds.map((build, index) => (
          <option key={index} value={index}>
            {build.label}
            {build.isExample && " (example)"}
          </option>
        ))}
      </select>
      <small>
        {counted(functions, "function")}
        {binaries.length > 1 && ` in ${counted(binaries.length, "file")}`}
      </small>
    </label>
  );
}
