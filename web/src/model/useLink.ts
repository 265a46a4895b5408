import { useCallback, useEffect, useState } from "preact/hooks";
import { type Link, formatLink, parseLink } from "./link";

export type Navigate = (change: Partial<Link>) => void;

/** Another view or pair is a step in the browser's history. Other changes amend the current one. */
export function useLink(): [Link, Navigate] {
  const [link, setLink] = useState(() => parseLink(location.hash));
  useEffect(() => {
    const follow = () => setLink(parseLink(location.hash));
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  // Browsers limit how often the address may change, and a held key would exceed that.
  useEffect(() => {
    const isCurrent = formatLink(parseLink(location.hash)) === formatLink(link);
    if (isCurrent) return;
    const timer = setTimeout(() => history.replaceState(null, "", formatLink(link)), 150);
    return () => clearTimeout(timer);
  }, [link]);
  const navigate = useCallback<Navigate>(
    (change) =>
      setLink((old) => {
        const next = { ...old, ...change };
        if (next.view !== old.view || next.a !== old.a || next.b !== old.b)
          history.pushState(null, "", formatLink(next));
        return next;
      }),
    [],
  );
  return [link, navigate];
}
