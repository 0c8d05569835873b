// Narrows a list as its text is typed. That is kept in the URL, but makes no step for Back.
import type { VNode } from "preact";
import { shortcut } from "./keys";
import { hrefWith, redirect, usePlace } from "./router";

export const useFind = (): string => usePlace().params.get("find") ?? "";

/** Those of the items that hold what was typed, in any of their texts. */
export function found<T>(items: T[], find: string, textsOf: (item: T) => (string | null)[]): T[] {
  const wanted = find.trim().toLowerCase();
  if (!wanted) return items;
  return items.filter((item) => textsOf(item).some((text) => text?.toLowerCase().includes(wanted)));
}

export function FindBox({ label }: { label: string }): VNode {
  return (
    <input
      type="text"
      class="find"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={useFind()}
      onInput={({ currentTarget }) => redirect(hrefWith({ find: currentTarget.value }))}
      {...shortcut("f", label)}
    />
  );
}
