// Sets a group's crashes beside all the others, to find what is unusual about them.
import type { Breakdown } from "./types";

export interface Contrast {
  field: string;
  value: string;
  share: number;
  /** Among the other crashes; null if there are none. */
  usualShare: number | null;
  isUnusual: boolean;
}

const MIN_EXCESS = 0.2;
const MIN_RATIO = 1.5;
const MIN_DEVIATIONS = 3.3; // one in 2,000 by chance, since many values are tried
const MIN_CRASHES = 5;
// Every bug has these of its own, so they explain nothing.
const SYMPTOMS = ["signal", "reason", "diagnosis", "message"];

/** By the test for two proportions. */
function isExcess(hits: number, total: number, usualHits: number, usualTotal: number): boolean {
  const [share, usual] = [hits / total, usualHits / usualTotal];
  const pooled = (hits + usualHits) / (total + usualTotal);
  const deviation = Math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / usualTotal));
  return (
    Math.min(hits, usualTotal) >= MIN_CRASHES &&
    share >= MIN_RATIO * usual &&
    share - usual >= Math.max(MIN_EXCESS, MIN_DEVIATIONS * deviation)
  );
}

export function contrast(own: Breakdown, others: Breakdown | undefined): Contrast[] {
  const usualCounts = new Map(
    others?.values.map(({ value, count }) => [value.toLowerCase(), count]),
  );
  // A value that is not listed may be as common as the last that is.
  const unlisted = others?.other_values ? (others.values.at(-1)?.count ?? 0) : 0;
  const usualTotal = others?.crashes ?? 0;
  return own.values.map(({ value, count }) => {
    const usual = usualCounts.get(value.toLowerCase()) ?? unlisted;
    return {
      field: own.field,
      value,
      share: count / own.crashes,
      usualShare: usualTotal ? usual / usualTotal : null,
      isUnusual: !SYMPTOMS.includes(own.field) && isExcess(count, own.crashes, usual, usualTotal),
    };
  });
}

export const excessOf = ({ share, usualShare }: Contrast): number => share - (usualShare ?? share);
