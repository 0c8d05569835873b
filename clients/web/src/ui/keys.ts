// A shortcut belongs to the element that it presses: `<button {...shortcut("r", "Resolve")}>`. So a
// page has just the keys that make sense there, and the list of them is read off the page.

const SEQUENCE_TIME = 1500;

export function shortcut(keys: string, about: string): Record<string, string> {
  return { "data-keys": keys, "data-about": about, title: `${about} (${keys})` };
}

const bound = (): HTMLElement[] => [...document.querySelectorAll<HTMLElement>("[data-keys]")];

export function listShortcuts(): [keys: string, about: string][] {
  return bound().map(({ dataset }) => [dataset.keys ?? "", dataset.about ?? ""]);
}

const rowOf = (element: Element | null): Element | null => element?.closest("tr, li") ?? null;

/** A row that j and k stop at has one element marked `data-stop`, which takes the focus. */
const stops = (): HTMLElement[] => [...document.querySelectorAll<HTMLElement>("main [data-stop]")];

function focusedStop(): number {
  const row = rowOf(document.activeElement);
  return row ? stops().findIndex((stop) => rowOf(stop) === row) : -1;
}

// By URL: where to go on after Back, or once the row that had the focus has been triaged away.
const lastStops = new Map<string, number>();

function step(by: 1 | -1): void {
  const [all, at] = [stops(), focusedStop()];
  const next = all[at < 0 ? Math.min(lastStops.get(location.href) ?? 0, all.length - 1) : at + by];
  next?.focus();
  next?.scrollIntoView({ block: "nearest" });
}

function press(keys: string): boolean {
  const target = bound().find(({ dataset }) => dataset.keys === keys);
  if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) {
    target.focus();
    target.select();
  } else if (target) {
    target.click();
  } else if (keys === "j" || keys === "k") {
    step(keys === "j" ? 1 : -1);
  } else if (keys === "x") {
    rowOf(document.activeElement)?.querySelector<HTMLElement>("[type=checkbox]")?.click();
  } else {
    return false;
  }
  return true;
}

export function startShortcuts(): void {
  let prefixedAt = -Infinity;
  addEventListener("focusin", () => {
    const at = focusedStop();
    if (at >= 0) lastStops.set(location.href, at);
  });
  addEventListener("keydown", (event) => {
    const { target, key, timeStamp } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (document.querySelector("dialog[open]") || !(target instanceof HTMLElement)) return;
    if (target.matches("textarea, select, input:not([type=checkbox], [type=file])")) {
      if (key === "Escape") target.blur();
      return;
    }
    if (event.repeat && key !== "j" && key !== "k") return;
    const isPrefixed = timeStamp - prefixedAt < SEQUENCE_TIME;
    prefixedAt = key === "g" ? timeStamp : -Infinity;
    if (press(isPrefixed ? `g ${key}` : key)) event.preventDefault();
  });
}
