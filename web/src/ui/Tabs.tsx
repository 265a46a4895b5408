import type { ComponentChildren, JSX } from "preact";
import { capitalized } from "../model/format";
import { type Link, formatLink, views } from "../model/link";
import type { Navigate } from "../model/useLink";

/** The attributes of an anchor that leads to a changed link. */
export function leadingTo(
  link: Link,
  navigate: Navigate,
  change: Partial<Link>,
): { href: string; onClick: (event: MouseEvent) => void } {
  return {
    href: formatLink({ ...link, ...change }),
    onClick(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      navigate(change);
    },
  };
}

interface Props {
  link: Link;
  navigate: Navigate;
  /** Without a function, only the table can be shown. */
  hasFunction: boolean;
  children: ComponentChildren;
}

export function Tabs({ link, navigate, hasFunction, children }: Props): JSX.Element {
  return (
    <div class="tabs">
      <nav>
        {views.map((view) => (
          <a
            key={view}
            {...((hasFunction || view === "functions") && leadingTo(link, navigate, { view }))}
            aria-current={view === link.view ? "page" : undefined}
          >
            {view === "functions" ? "All functions" : capitalized(view)}
          </a>
        ))}
      </nav>
      <div class="summary">{children}</div>
    </div>
  );
}
