import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Side, otherSide } from "../engine/types";
import type { Workspace } from "../files/workspace";
import { tableOf } from "../model/arrange";
import type { Pair } from "../model/conversion";
import { messageOf } from "../model/format";
import { close, open, openExample } from "../model/opening";
import { type Found, referenceTo, resolve } from "../model/references";
import { saveReport } from "../model/report";
import { useComparison } from "../model/useComparison";
import { useLink } from "../model/useLink";
import { useSurvey } from "../model/useSurvey";
import { FunctionsView } from "./FunctionsView";
import { Header } from "./Header";
import { Message, Remark, obstacleTo } from "./Messages";
import { OpenFiles } from "./OpenFiles";
import { BuildPicker, FunctionPicker } from "./Picker";
import { Result, Verdict } from "./Result";
import { SurveyVerdict } from "./SurveyNotes";
import { Tabs } from "./Tabs";

/** Undefined while it loads, and null if it was refused. */
function useExample(workspace: Workspace): Pair | null | undefined {
  const [example, setExample] = useState<Pair | null>();
  useEffect(() => {
    openExample(workspace).then(setExample, (error) => {
      workspace.sayAlso({
        text: `The example was not opened: ${messageOf(error)}`,
        isFailure: true,
      });
      setExample(null);
    });
  }, [workspace]);
  return example;
}

export function App({ workspace }: { workspace: Workspace }): JSX.Element {
  const [, setRevision] = useState(0);
  useLayoutEffect(() => {
    workspace.onChange = () => setRevision((revision) => revision + 1);
  }, [workspace]);
  const complain = (error: unknown) => workspace.say({ text: messageOf(error), isFailure: true });

  const example = useExample(workspace);
  const address = useLink();
  const { current: link, navigate } = address;
  const find = (side: Side): Found =>
    link[side]
      ? resolve(workspace, link[side])
      : { build: example ? workspace.buildOf(example[side]) : undefined, info: example?.[side] };
  const found = { a: find("a"), b: find("b") };
  const functions = { a: found.a.info, b: found.b.info };
  const obstacle = obstacleTo(link, found);
  const isTable = link.view === "functions";
  const survey = useSurvey(workspace, found.a.build, found.b.build, isTable);
  const { comparison, error } = useComparison(workspace, isTable || obstacle ? {} : functions);

  const refer = ({ build, info }: Found) => build && referenceTo(build, info);
  const show = (a: Found, b: Found) => {
    workspace.say();
    navigate({ a: refer(a), b: refer(b), at: undefined, layout: undefined });
  };
  const chooseBuild = (side: Side, { build }: Found) => {
    const other = found[otherSide(side)].build;
    // Taking the other side's build exchanges them, and the example gives way.
    const rest = other === build ? found[side].build : other;
    const [own, others] = [build, rest?.isExample === build?.isExample ? rest : build].map((it) =>
      referenceTo(it!),
    );
    workspace.say();
    navigate(side === "a" ? tableOf(own, others) : tableOf(others, own));
  };
  const picker = (side: Side) => {
    const common = { workspace, side, chosen: found[side] };
    const pick = (it: Found) => (side === "a" ? show(it, found.b) : show(found.a, it));
    return isTable ? (
      <BuildPicker {...common} onPick={(it) => chooseBuild(side, it)} />
    ) : (
      <FunctionPicker {...common} onPick={pick} />
    );
  };

  const canSave = isTable ? !obstacle : comparison?.sides.length === 2 && !found.a.info?.isPtx;
  const save = () => void saveReport(workspace, found, isTable).catch(complain);
  const isLoading = example === undefined && obstacle !== undefined;
  return (
    <div class="app">
      <Header onOpen={(dropped) => void open(workspace, address, dropped).catch(complain)} />
      <OpenFiles
        workspace={workspace}
        found={found}
        onChoose={(side, build) => chooseBuild(side, { build })}
        onClose={(closed) => close(workspace, address, closed)}
      />
      <Message workspace={workspace} />
      <Remark link={link} found={found} />
      <div class="pair">
        {picker("a")}
        <button
          class="swap"
          title="Exchange the sides"
          disabled={!found.a.build || !found.b.build}
          onClick={() => show(found.b, found.a)}
        >
          ⇄
        </button>
        {picker("b")}
      </div>
      <Tabs link={link} navigate={navigate} hasFunction={Boolean(functions.a ?? functions.b)}>
        {isTable && survey && <SurveyVerdict survey={survey.survey} />}
        {comparison && <Verdict {...comparison} />}
        {canSave && (
          <button title="Save the report that resass diff --json prints" onClick={save}>
            JSON
          </button>
        )}
      </Tabs>
      {link.view === "functions" && survey && !obstacle ? (
        <FunctionsView key={survey.key} place={survey} {...{ workspace, found, link, navigate }} />
      ) : link.view !== "functions" && comparison ? (
        <Result view={link.view} {...{ comparison, functions, link, navigate }} />
      ) : (
        <main>
          <p class={error ? "notice failure" : "notice"} role={error ? "alert" : "status"}>
            {error ?? (isLoading ? "Loading…" : (obstacle ?? "Comparing…"))}
          </p>
        </main>
      )}
      <footer>
        <span>A structural comparison is no proof of equivalence.</span>
        <span>Your files never leave this browser.</span>
        <a href="NOTICE.txt">Licences</a>
      </footer>
    </div>
  );
}
