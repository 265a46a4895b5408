import type { JSX } from "preact";
import { passes } from "../model/conversion";
import { number } from "../model/format";
import { type Link, formatLink, views } from "../model/link";
import type { Comparison } from "../model/useComparison";
import type { Navigate } from "../model/useLink";
import { CodeView } from "./CodeView";
import { ConversionView } from "./ConversionView";
import { GraphView } from "./GraphView";
import { Overview } from "./Overview";

export interface ViewProps {
  comparison: Comparison;
  link: Link;
  navigate: Navigate;
}

const components = {
  overview: Overview,
  code: CodeView,
  graph: GraphView,
  conversion: ConversionView,
};

const verdicts = {
  identical: "Identical",
  rearranged: "No real change",
  changed: "Changed",
};

async function saveReport({ report }: Comparison) {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([await report()], { type: "application/json" }));
  anchor.download = "resass-diff.json";
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

export function Result(props: ViewProps & { onError: (error: unknown) => void }): JSX.Element {
  const { comparison, link, onError } = props;
  const { view, conversion } = comparison;
  const failed = conversion?.checks.filter((check) => !passes(check)) ?? [];
  const Shown = components[link.view];
  return (
    <>
      <div class="tabs">
        <nav>
          {views.map((name) => (
            <a
              key={name}
              href={formatLink({ ...link, view: name })}
              aria-current={name === link.view ? "page" : undefined}
            >
              {name[0].toUpperCase() + name.slice(1)}
            </a>
          ))}
        </nav>
        <div class="summary">
          <b class={`verdict ${view.verdict}`}>{verdicts[view.verdict]}</b>
          {(["changed", "removed", "added"] as const).map(
            (name) =>
              view.counts[name] > 0 && (
                <span key={name} class={`count ${name}`}>
                  {number(view.counts[name])} {name}
                </span>
              ),
          )}
          <button
            title="Save the report that resass diff --json prints"
            onClick={() => void saveReport(comparison).catch(onError)}
          >
            JSON
          </button>
        </div>
      </div>
      {failed.map(({ subject }) => (
        <p key={subject} class="banner failure" role="alert">
          {subject} has the wrong hash: it is not the file that the receipt describes.
        </p>
      ))}
      <main class={link.view}>
        <Shown {...props} />
      </main>
    </>
  );
}
