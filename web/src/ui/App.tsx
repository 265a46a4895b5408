import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type FunctionInfo, sides } from "../engine/types";
import type { Pair } from "../model/conversion";
import { messageOf } from "../model/format";
import { fileIn, referenceTo, resolve } from "../model/link";
import { suggestPair } from "../model/suggest";
import { useComparison } from "../model/useComparison";
import { useLink } from "../model/useLink";
import type { Workspace } from "../model/workspace";
import { Header } from "./Header";
import { Picker } from "./Picker";
import { Result } from "./Result";

export function App({ workspace }: { workspace: Workspace }): JSX.Element {
  const [, setRevision] = useState(0);
  useLayoutEffect(() => {
    workspace.onChange = () => setRevision((revision) => revision + 1);
  }, [workspace]);
  const complain = (error: unknown) => workspace.report(messageOf(error));

  const [example, setExample] = useState<Pair | null>();
  useEffect(() => {
    if (workspace.isExamplePending) return;
    const binaries = workspace.binaries.filter((binary) => binary.isExample);
    suggestPair(workspace, binaries).then((pair) => setExample(pair ?? null), complain);
  }, [workspace.isExamplePending]);

  const [link, navigate] = useLink();
  const [a, b] = sides.map((side) =>
    link[side] === undefined ? example?.[side] : resolve(workspace, link[side]),
  );
  const { comparison, error } = useComparison(workspace, a, b);
  const missing = sides.flatMap((side, i) => (link[side] && ![a, b][i] ? fileIn(link[side]) : []));

  const choose = (pair: Partial<Pair>) => {
    const refer = (info?: FunctionInfo) => info && referenceTo(workspace, info);
    const change = { a: refer(pair.a) ?? link.a, b: refer(pair.b) ?? link.b };
    navigate({ ...change, at: undefined, layout: undefined });
  };
  const open = async (files: File[]) => {
    const known = workspace.binaries.length + workspace.receipts.length;
    await workspace.add(files);
    const isAwaited = files.some((file) => missing.includes(file.name));
    if (isAwaited || known === workspace.binaries.length + workspace.receipts.length) return;
    const own = workspace.binaries.filter((binary) => !binary.isExample);
    const pair = await suggestPair(workspace, own);
    if (pair) choose(pair);
  };

  const waiting = error ? (
    <p class="notice failure" role="alert">
      {error}
    </p>
  ) : (
    <p class="notice" role="status">
      {(a && b) || example === undefined
        ? "Comparing…"
        : missing.length
          ? `This link needs ${[...new Set(missing)].join(" and ")}. Drop the same files here.`
          : "Drop cubins, fatbins or libraries here."}
    </p>
  );

  return (
    <div class="app">
      <Header workspace={workspace} onFiles={(files) => void open(files).catch(complain)} />
      <div class="pair">
        <Picker workspace={workspace} side="a" chosen={a} onPick={(a) => choose({ a })} />
        <button class="swap" title="Exchange the sides" onClick={() => choose({ a: b, b: a })}>
          ⇄
        </button>
        <Picker workspace={workspace} side="b" chosen={b} onPick={(b) => choose({ b })} />
      </div>
      {comparison ? (
        <Result comparison={comparison} link={link} navigate={navigate} onError={complain} />
      ) : (
        <main>{waiting}</main>
      )}
      <footer>
        <span>A structural comparison is no proof of equivalence.</span>
        <span>Your files never leave this browser.</span>
        <a href="NOTICE.txt">Licences</a>
      </footer>
    </div>
  );
}
