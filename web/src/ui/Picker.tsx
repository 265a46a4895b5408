import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FunctionInfo, Side } from "../engine/types";
import { classes, counted } from "../model/format";
import type { Workspace } from "../model/workspace";
import { VirtualList } from "./VirtualList";

interface Props {
  workspace: Workspace;
  side: Side;
  chosen?: FunctionInfo;
  onPick: (info: FunctionInfo) => void;
}

function describe(workspace: Workspace, info: FunctionInfo): string {
  const parts = [workspace.nameOf(info), info.arch, counted(info.instructions, "instruction")];
  if (!info.isKernel) parts.push("device function");
  if (!info.isSupported) parts.push("not supported");
  return parts.join(" · ");
}

/** Instances of one template differ only deep inside, so a long name keeps that part. */
function abbreviate(name: string, neighbour = ""): string {
  const [head, context, lines, letterWidth] = [32, 12, 3, 7.3];
  const room = lines * Math.floor((Math.min(1000, 0.96 * innerWidth) - 50) / letterWidth);
  let shared = 0;
  while (shared < name.length && name[shared] === neighbour[shared]) shared++;

  const tail = name.length - (room - head - 1);
  if (name.length <= room || shared < room - context) return name;
  return `${name.slice(0, head)}…${name.slice(Math.min(shared - context, tail))}`;
}

function Search({ workspace, side, onPick, onClose }: Props & { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const [query, setQuery] = useState("");
  const [cursor, setCursor] = useState({ row: 0 });

  const all = useMemo(
    () =>
      workspace.binaries.toReversed().flatMap(({ name, functions }) =>
        functions.map((info) => ({
          info,
          words: `${info.name} ${info.symbol} ${info.arch} ${name}`.toLowerCase(),
        })),
      ),
    [workspace.binaries],
  );
  const found = useMemo(() => {
    const terms = query.toLowerCase().split(/\s+/);
    return all.filter(({ words }) => terms.every((term) => words.includes(term)));
  }, [all, query]);

  const pick = (row: number) => {
    if (!found[row]) return;
    dialog.current?.close();
    onPick(found[row].info);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setCursor({ row: Math.max(0, Math.min(found.length - 1, cursor.row + step)) });
    else if (event.key === "Enter") pick(cursor.row);
    else return;
    event.preventDefault();
  };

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
            title={found[row].info.name}
            onClick={() => pick(row)}
          >
            <code>{abbreviate(found[row].info.name, found[row ? row - 1 : 1]?.info.name)}</code>
            <small>
              {describe(workspace, found[row].info)} · image {found[row].info.image}
            </small>
          </button>
        )}
      />
    </dialog>
  );
}

export function Picker(props: Props): JSX.Element {
  const { workspace, side, chosen } = props;
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button class={`picker ${side}`} title={chosen?.name} onClick={() => setOpen(true)}>
        <b class={`badge ${side}`}>{side.toUpperCase()}</b>
        <code>{chosen?.name ?? "Pick a function"}</code>
        <small>{chosen && describe(workspace, chosen)}</small>
      </button>
      {isOpen && <Search {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
