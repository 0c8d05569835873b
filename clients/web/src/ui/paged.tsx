// A list that the server hands out by the page.
import type { ComponentChildren, VNode } from "preact";
import type { Loaded } from "../api/load";
import { shortcut } from "./keys";
import { hrefWith, usePlace, useRedirect } from "./router";
import { Await } from "./states";

// The server's cursors lead only forward, so the URL holds those of the pages so far.
const useCursors = (): string[] => usePlace().params.get("page")?.split("_") ?? [];

export const useCursor = (): string | undefined => useCursors().at(-1);

function Pager({ next }: { next: string | null }): VNode | null {
  const cursors = useCursors();
  if (cursors.length === 0 && !next) return null;
  const link = (to: string[], keys: string, label: string): VNode => (
    <a
      class="button"
      href={hrefWith({ page: to.join("_") })}
      onClick={({ currentTarget }) => currentTarget.closest(".panel")?.scrollIntoView()}
      {...shortcut(keys, label)}
    >
      {label}
    </a>
  );
  return (
    <footer>
      {cursors.length > 0 && link(cursors.slice(0, -1), "[", "Previous page")}
      <small>Page {cursors.length + 1}</small>
      {next && link([...cursors, next], "]", "Next page")}
    </footer>
  );
}

interface Props<T> {
  from: Loaded<{ items: T[]; next: string | null }>;
  lines?: number;
  empty?: ComponentChildren;
  children: (items: T[]) => ComponentChildren;
}

/** It goes back a page if this one has been emptied, as by triage. */
export function Paged<T>({ from, lines, empty, children }: Props<T>): VNode {
  const cursors = useCursors();
  const isEmptied = !from.isPending && from.data?.items.length === 0 && cursors.length > 0;
  useRedirect(isEmptied ? hrefWith({ page: cursors.slice(0, -1).join("_") }) : null);
  return (
    <Await from={from} lines={lines}>
      {({ items, next }) =>
        items.length === 0 ? (
          empty
        ) : (
          <>
            {children(items)}
            <Pager next={next} />
          </>
        )
      }
    </Await>
  );
}
