import type { JSX } from "preact";
import { otherSide } from "../engine/types";
import { type Conversion, passes } from "../model/conversion";
import { counted, number } from "../model/format";
import type { Op, Sidecar } from "../files/published";
import type { ViewProps } from "./Result";
import { TimingsChart } from "./TimingsChart";

/** At the top level, scalar code is left out: there are hundreds of those ops. */
function Ops({ ops, onJump }: { ops: Op[]; onJump?: (index: number) => void }) {
  return (
    <ul class="ops">
      {ops.map(({ op, instructions, body = [] }, index) => {
        const size = instructions.reduce((sum, [first, last]) => sum + last - first + 1, 0);
        const inner = body.filter((each) => each.op.startsWith("tile."));
        return (
          op.startsWith("tile.") && (
            <li key={index}>
              <button
                class="plain"
                disabled={!size || !onJump}
                onClick={() => onJump?.(instructions[0][0])}
              >
                <code>{op}</code>
              </button>{" "}
              <small>
                {size > 0 && counted(size, "instruction")}
                {!inner.length && body.map((each) => ` · ${each.op.replace(/^\w+\./, "")}`)}
              </small>
              {inner.length > 0 && <Ops ops={inner} onJump={onJump} />}
            </li>
          )
        );
      })}
    </ul>
  );
}

function Launches({ sidecar, conversion }: { sidecar: Sidecar; conversion: Conversion }) {
  const current = sidecar.entries.find((entry) => entry.symbol === conversion.entry?.symbol);
  return (
    <>
      <div class="canvas">
        <table class="plain">
          <thead>
            <tr>
              <th>entry point</th>
              <th>block</th>
              <th>shared bytes</th>
              <th>parameters</th>
            </tr>
          </thead>
          <tbody>
            {sidecar.entries.map((entry) => (
              <tr key={entry.symbol} aria-current={entry === current}>
                <td>
                  <code>{entry.symbol}</code>
                </td>
                <td>{entry.block.join("×")}</td>
                <td>{number(entry.dynamic_shared_bytes)}</td>
                <td>{entry.parameters.length}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <h3>Tensor maps</h3>
      <ul>
        {current?.parameters.map(
          ({ kind, name, type, box }) =>
            kind === "tensor_map" && (
              <li key={name}>
                <code>{name}</code> {type}, in boxes of {box?.join("×")}
              </li>
            ),
        )}
      </ul>
      <h3>Checked at each launch</h3>
      <ul>
        {sidecar.guards.map(({ name, text }) => (
          <li key={name}>
            <code>{name}</code> {text}
          </li>
        ))}
      </ul>
    </>
  );
}

export function ConversionView({ comparison: { conversion }, navigate }: ViewProps): JSX.Element {
  if (!conversion)
    return (
      <p class="notice">
        No open receipt describes these functions. Drop the original together with the three files
        that <code>resass convert</code> wrote, and a study's <code>timings.csv</code> if you have
        one.
      </p>
    );
  const { receipt, sidecar, timings, checks, isLinked } = conversion;
  const side = otherSide(conversion.side);
  const jump = (index: number) => navigate({ view: "code", at: { side, index } });
  return (
    <div class="cards">
      <section class="card">
        <h2>Recovered program</h2>
        <pre>{receipt.explanation ?? "This receipt has no explanation."}</pre>
      </section>
      <section class="card">
        <h2>Study timings</h2>
        {timings ? (
          <TimingsChart key={timings.sha256} timings={timings.contents} />
        ) : (
          <p class="note">
            Drop a study's <code>timings.csv</code> to see it here.
          </p>
        )}
        <h2>Hashes of {conversion.name}, checked in this browser</h2>
        <ul class="checks">
          {checks.map((check) => (
            <li key={check.role} class={passes(check) ? "passed" : "failed"}>
              {check.role}: {check.subject}{" "}
              <code title={check.found}>{check.found.slice(0, 16)}</code>
              {!passes(check) &&
                `, but ${check.objection ?? `the receipt has ${check.expected.slice(0, 16)}`}`}
            </li>
          ))}
        </ul>
        {!isLinked && (
          <p class="note">Witnesses need both the original and its conversion, unchanged.</p>
        )}
      </section>
      <section class="card">
        <h2>Tile program, with the original's instructions</h2>
        <Ops ops={receipt.witnesses} onJump={isLinked ? jump : undefined} />
        <h2>Assumed, and checked by nothing</h2>
        <ul>
          {receipt.facts.map(
            ({ status, id, text }) => status === "assumed" && <li key={id}>{text}</li>,
          )}
        </ul>
      </section>
      <section class="card">
        <h2>Launch sidecar</h2>
        {sidecar ? (
          <Launches sidecar={sidecar} conversion={conversion} />
        ) : (
          <p class="note">
            Drop the matching <code>.launch.json</code> to see it here.
          </p>
        )}
      </section>
    </div>
  );
}
