// What is being typed in a query, and what it could become.
import { quoted, termsOf } from "./query";

/** The term that holds the caret. `field` is null until its colon has been typed. */
export interface Draft {
  start: number;
  end: number;
  field: string | null;
  typed: string;
}

export interface Suggestion {
  label: string;
  note: string;
  /** Takes the place of the draft. */
  text: string;
}

const FIELD = /^((?:[^":]|"[^"]*")+):(?!:|\/\/)(?:[<>]=?)?/;
const MAX_SUGGESTIONS = 10;

const unquoted = (text: string): string => text.replace(/\\([\\"*])|"/g, "$1");

export function draftAt(query: string, caret: number): Draft {
  for (const { index, 0: whole } of termsOf(query)) {
    const end = index + whole.length;
    if (caret < index || caret > end) continue;
    const start = whole.startsWith("-") ? index + 1 : index;
    const [head = "", field] = FIELD.exec(query.slice(start, caret)) ?? [];
    return {
      start: start + head.length,
      end,
      field: field === undefined ? null : unquoted(field).toLowerCase(),
      typed: unquoted(query.slice(start + head.length, caret)),
    };
  }
  return { start: caret, end: caret, field: null, typed: "" };
}

/** Those that start with what was typed, and then those that hold it. */
function best(suggestions: Suggestion[], typed: string): Suggestion[] {
  const place = ({ label }: Suggestion): number => label.toLowerCase().indexOf(typed.toLowerCase());
  const starting = suggestions.filter((each) => place(each) === 0);
  const holding = typed.length > 1 ? suggestions.filter((each) => place(each) > 0) : [];
  return [...starting, ...holding].slice(0, MAX_SUGGESTIONS);
}

export function suggestFields(
  draft: Draft,
  fields: { name: string; about: string | null }[],
): Suggestion[] {
  const all = fields.map(({ name, about }) => ({
    label: `${name}:`,
    note: about ?? "an annotation",
    text: `${quoted(name)}:`,
  }));
  return best(all, draft.typed);
}

export function suggestValues(draft: Draft, values: [string, string][]): Suggestion[] {
  const all = values.map(([value, note]) => ({ label: value, note, text: `${quoted(value)} ` }));
  return best(
    all.filter(({ label }) => label),
    draft.typed,
  );
}

const AGES = ["1h", "24h", "7d", "30d", "today", "yesterday"];

/** The values of the fields that cannot be counted by, or whose every value is worth offering. */
export const FIXED_VALUES = new Map([
  ["since", AGES],
  ["until", AGES],
  ["before", AGES],
  ["date", ["today", "yesterday"]],
  ["status", ["open", "regressed", "resolved", "ignored"]],
  ["state", ["queued", "processed", "failed"]],
  ["missing_symbols", ["true", "false"]],
  ["id", []],
]);
