// A timeline as the layers of a chart.
import { compareVersions } from "./query";

export const MAX_NAMED_LAYERS = 6;

export interface Layer {
  /** A version or a product; null for the crashes of all others, and of none. */
  name: string | null;
  counts: number[];
  total: number;
}

export const sum = (counts: number[]): number => counts.reduce((a, b) => a + b, 0);

/** From the bottom: the rest, and then the most common lines, with versions from old to new. */
export function layersOf(counts: number[], lines: [name: string, counts: number[]][]): Layer[] {
  const named = lines
    .map(([name, own]) => ({ name, counts: own, total: sum(own) }))
    .filter(({ name, total }) => name && total)
    .sort((a, b) => b.total - a.total)
    .slice(0, MAX_NAMED_LAYERS)
    .sort((a, b) => compareVersions(a.name, b.name));
  const rest = counts.map((all, i) =>
    Math.max(0, all - sum(named.map((line) => line.counts[i] ?? 0))),
  );
  return sum(rest) ? [{ name: null, counts: rest, total: sum(rest) }, ...named] : named;
}
