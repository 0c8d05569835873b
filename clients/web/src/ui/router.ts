// The URL holds all that a view is made from, so that it can be shared and Back works.
import { useEffect } from "preact/hooks";
import { ROOT } from "../api/client";
import { Observable, useObserved } from "../api/observable";

export type Params = Record<string, string | number | null | undefined>;

export interface Place {
  /** Below the root, with no slash at either end. */
  path: string;
  params: URLSearchParams;
  /** Changes when the user goes to another page, and not when they are redirected. */
  visit: number;
}

function locate(visit: number): Place {
  return {
    visit,
    path: location.pathname.slice(ROOT.pathname.length).replace(/\/$/, ""),
    params: new URLSearchParams(location.search),
  };
}

const place = new Observable(locate(0));

export const usePlace = (): Place => useObserved(place);

/** Empty parameters are left out. */
export function href(path: string, params: Params = {}): string {
  const url = new URL(`./${path}`, ROOT);
  for (const [name, value] of Object.entries(params))
    if (value) url.searchParams.set(name, String(value));
  return url.href;
}

export const groupHref = (id: number, params?: Params): string => href(`groups/${id}`, params);
export const crashHref = (id: string): string => href(`crashes/${id}`);
export const searchHref = (q: string): string => href("search", { q });

/** This view with some changes, from the first page of any list. */
export function hrefWith(changes: Params): string {
  const { path, params } = place.value;
  return href(path, { ...Object.fromEntries(params), page: null, ...changes });
}

function arrive(): void {
  const { path, visit } = place.value;
  const next = locate(visit);
  place.value = next.path === path ? next : { ...next, visit: visit + 1 };
}

export function navigate(url: string): void {
  if (url === location.href) return;
  const { pathname } = location;
  history.pushState(null, "", url);
  arrive();
  if (location.pathname !== pathname) scrollTo(0, 0);
}

/** Leaves no step for Back to undo. */
export function redirect(url: string): void {
  history.replaceState(null, "", url);
  place.value = locate(place.value.visit);
}

export function useRedirect(url: string | null): void {
  useEffect(() => {
    if (url) redirect(url);
  }, [url]);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title.slice(0, 120)} · Unspool`;
  }, [title]);
}

/** Links are plain anchors, and so open in another tab as any would. */
export function startRouting(): void {
  addEventListener("popstate", arrive);
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const isPlain = !(event.button || event.ctrlKey || event.metaKey || event.shiftKey);
    if (!link?.href.startsWith(ROOT.href) || link.target || link.download) return;
    if (!isPlain || event.altKey || event.defaultPrevented) return;
    event.preventDefault();
    navigate(link.href);
  });
}
