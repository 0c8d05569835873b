// What pages are put together from.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { count } from "../model/format";
import { shortcut } from "./keys";
import { type Params, hrefWith, usePlace } from "./router";

interface PanelProps {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  /** On a narrow screen. */
  isLast?: boolean;
  children: ComponentChildren;
}

export function Panel({ title, note, tools, isLast, children }: PanelProps): VNode {
  const id = useId();
  return (
    <section class={isLast ? "panel last" : "panel"} aria-labelledby={id}>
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

interface TabsProps {
  label: string;
  tabs: [Tab, ...Tab[]];
  param?: string;
  /** Where the URL's parameter is not the whole truth: the tab, and what else a click changes. */
  current?: Tab;
  changes?: Params;
}

export function Tabs({ label, tabs, param = "tab", ...props }: TabsProps): VNode {
  const named = useTab(tabs, param);
  const current = props.current ?? named;
  const bar = useRef<HTMLElement>(null);
  useEffect(() => {
    const tab = bar.current?.querySelector<HTMLElement>("[aria-current]");
    if (tab) bar.current?.scrollTo({ left: tab.offsetLeft - bar.current.clientWidth / 3 });
  }, [current.id]);
  return (
    <nav ref={bar} class="tabs" aria-label={label}>
      {tabs.map((tab, index) => (
        <a
          key={tab.id}
          href={hrefWith({ [param]: index ? tab.id : null, find: null, ...props.changes })}
          aria-current={tab === current ? "page" : undefined}
          {...shortcut(String(index + 1), tab.label)}
        >
          {tab.label} {tab.count !== undefined && <span class="count">{count(tab.count)}</span>}
        </a>
      ))}
    </nav>
  );
}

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
