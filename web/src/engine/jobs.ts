import type { Argument, Engine } from "./types";

/** The parts of the report on two builds, or else their pairs, as the engine finds them. */
export async function* runJob(
  engine: Engine,
  [a, b]: Argument[],
  isReport: boolean,
): AsyncGenerator<string[]> {
  const job = await engine.call("startJob", a, b);
  try {
    for (let parts; (parts = await engine.call("continueJob", job, isReport)).length;) yield parts;
  } finally {
    await engine.call("endJob", job);
  }
}
