// What pages are put together from.
import type { ComponentChildren, VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { count } from "../model/format";
import { shortcut } from "./keys";
import { hrefWith, usePlace } from "./router";

interface PanelProps {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, note, tools, children }: PanelProps): VNode {
  const id = useId();
  return (
    <section class="panel" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {note && <span class="note">{note}</span>}
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export interface Tab {
  id: string;
  label: string;
  count?: number;
}

/** The one that the URL names, or else the first. */
export function useTab<T extends Tab>(tabs: [T, ...T[]], param = "tab"): T {
  const wanted = usePlace().params.get(param);
  return tabs.find(({ id }) => id === wanted) ?? tabs[0];
}

export function Tabs(props: { label: string; tabs: [Tab, ...Tab[]]; param?: string }): VNode {
  const { label, tabs, param = "tab" } = props;
  const current = useTab(tabs, param);
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab, index) => (
        <a
          key={tab.id}
          href={hrefWith({ [param]: index ? tab.id : null, find: null })}
          aria-current={tab === current ? "page" : undefined}
          {...shortcut(String(index + 1), tab.label)}
        >
          {tab.label} {tab.count !== undefined && <span class="count">{count(tab.count)}</span>}
        </a>
      ))}
    </nav>
  );
}

/** For a list that the server hands out by the page. */
export function Pager({ next }: { next: string | null }): VNode | null {
  const isFirst = !usePlace().params.get("cursor");
  if (isFirst && !next) return null;
  const showTop = ({ currentTarget }: Event): void =>
    (currentTarget as Element).closest(".panel")?.scrollIntoView();
  return (
    <footer>
      {!isFirst && (
        <a class="button" href={hrefWith({})} onClick={showTop}>
          First page
        </a>
      )}
      {next && (
        <a
          class="button"
          href={hrefWith({ cursor: next })}
          onClick={showTop}
          {...shortcut("]", "Next page")}
        >
          Next page
        </a>
      )}
    </footer>
  );
}

export const useCursor = (): string | undefined => usePlace().params.get("cursor") ?? undefined;

/** For a list that has come whole: as much of it as draws at once, and a button for more. */
export function usePortion<T>(items: T[], portion: number): [T[], VNode | null] {
  const [shown, setShown] = useState(portion);
  const left = items.length - shown;
  const more = (
    <footer>
      <button onClick={() => setShown(shown + portion)}>
        Show {count(Math.min(left, portion))} more{left > portion && ` of ${count(left)}`}
      </button>
    </footer>
  );
  return [items.slice(0, shown), left > 0 ? more : null];
}

/** A bar that is filled by a share, from 0 to 1. The figure beside it speaks for it. */
export function Bar({ share, mark }: { share: number; mark?: number | null }): VNode {
  return (
    <span class="bar" aria-hidden="true">
      <span class="fill" style={{ width: `${100 * share}%` }} />
      {typeof mark === "number" && <span class="mark" style={{ left: `${100 * mark}%` }} />}
    </span>
  );
}
