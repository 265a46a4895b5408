import { useEffect, useMemo, useState } from "preact/hooks";
import { type Link, formatLink, parseLink, subjectOf } from "./link";

export type Navigate = (change: Partial<Link>) => void;

export interface Address {
  /** Also between a change and the next rendering. */
  current: Link;
  /** Another view or pair is a step in the browser's history. Other changes amend this step. */
  navigate: Navigate;
}

export function useLink(): Address {
  const [, setLink] = useState<Link>();
  const [address, follow] = useMemo(() => {
    let timer: number | undefined;
    const set = (link: Link) => {
      clearTimeout(timer);
      timer = undefined;
      setLink((address.current = link));
    };
    const amend = () => history.replaceState(null, "", formatLink(address.current));
    const address: Address = {
      current: parseLink(location.hash),
      navigate(change) {
        const next = { ...address.current, isNewer: false, ...change };
        const isStep = subjectOf(next) !== subjectOf(address.current);
        if (isStep && timer !== undefined) amend();
        set(next);
        if (isStep) history.pushState(null, "", formatLink(next));
        // Browsers limit how often the address may change, and a held key would exceed that.
        else timer = window.setTimeout(amend, 150);
      },
    };
    return [address, () => set(parseLink(location.hash))];
  }, []);
  useEffect(() => {
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, [follow]);
  return address;
}
