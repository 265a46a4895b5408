import { useEffect, useState } from "preact/hooks";
import { type Build, asArgument } from "../files/builds";
import type { Workspace } from "../files/workspace";
import { placeOf } from "./places";
import { type Row, Survey } from "./survey";

/** The table is drawn no more often than this while it fills in. */
const refreshMilliseconds = 200;

export interface SurveyPlace {
  key: string;
  survey: Survey;
  /** How far the table is scrolled. */
  top?: number;
  /** The last row that was opened, and until the table is back, how far below its top that was. */
  opened?: { row: Row; offset?: number };
}

/** It starts once it is wanted, and goes on while the user looks at one of its pairs. */
export function useSurvey(
  workspace: Workspace,
  a: Build | undefined,
  b: Build | undefined,
  isWanted: boolean,
): SurveyPlace | undefined {
  const key = a && b && JSON.stringify([a, b].map(asArgument));
  const place = key ? placeOf<SurveyPlace>(key) : {};
  if (a && b && isWanted && !place.survey)
    Object.assign(place, { key, survey: new Survey(workspace.engine, a, b) });
  const { survey } = place;

  const [, setRevision] = useState(0);
  useEffect(() => {
    const controller = new AbortController();
    let timer: number | undefined;
    const refresh = () => {
      timer = undefined;
      setRevision((revision) => revision + 1);
    };
    let delay = 0;
    void survey?.run(controller.signal, () => {
      timer ??= window.setTimeout(refresh, delay);
      if (survey.rows.some((row) => row.summary)) delay = refreshMilliseconds;
    });
    return () => controller.abort();
  }, [survey]);
  return survey && (place as SurveyPlace);
}
