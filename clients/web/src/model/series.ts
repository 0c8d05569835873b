// A timeline as the layers of a chart.
import { compareVersions } from "./query";
import type { Timeline } from "./types";

export const MAX_NAMED_LAYERS = 6;

export interface Layer {
  /** Null for the crashes of all other versions, and of none. */
  version: string | null;
  counts: number[];
  total: number;
}

export const sum = (counts: number[]): number => counts.reduce((a, b) => a + b, 0);

/** From the bottom: the rest, and then the most common versions from old to new. */
export function layersOf({ counts, versions }: Timeline): Layer[] {
  const named = versions
    .map((line) => ({ ...line, total: sum(line.counts) }))
    .filter(({ version, total }) => version && total)
    .sort((a, b) => b.total - a.total)
    .slice(0, MAX_NAMED_LAYERS)
    .sort((a, b) => compareVersions(a.version, b.version));
  const rest = counts.map((all, i) => all - sum(named.map((line) => line.counts[i] ?? 0)));
  return sum(rest) ? [{ version: null, counts: rest, total: sum(rest) }, ...named] : named;
}
