// Writes the query language of docs/search.md.
import { joined } from "./format";

/** As a value that matches only itself. The language cannot escape a curly quote. */
export function quoted(value: string): string {
  if (/^[\w.+@][\w.+@/-]*$/.test(value)) return value;
  return `"${value.replace(/[\\"*]/g, "\\$&").replace(/[“”„]/g, "*")}"`;
}

/** An empty value stands for none. */
export function term(field: string, value: string): string {
  return value ? `${quoted(field)}:${quoted(value)}` : `-${quoted(field)}:*`;
}

const ANNOTATIONS_THAT_ARE_FIELDS = ["product", "version", "install_id"];

/** An annotation may be named like one of the language's fields, and mean something else. */
export function annotationTerm(key: string, value: string, fields: readonly string[]): string {
  const name = key.toLowerCase();
  const isTaken = fields.includes(name) && !ANNOTATIONS_THAT_ARE_FIELDS.includes(name);
  return term(isTaken || name.startsWith("annotation.") ? `annotation.${key}` : key, value);
}

/** A typed query that stops short would swallow what follows, so it is left to be refused. */
export function allOf(...terms: (string | null | undefined | false)[]): string {
  const [typed] = terms;
  return typed && /(^|\s)(NOT|OR|AND)\s*$/.test(typed) ? typed : joined(" ", ...terms);
}

const TERM = /(?:[^\s"\\]|\\.?|"(?:[^"\\]|\\.?)*"?)+/g;

/** With the place of each. */
export const termsOf = (query: string): RegExpExecArray[] => [...query.matchAll(TERM)];

/** A NOT stays with its term, and terms that are joined by OR with each other. */
function conditionsOf(query: string): string[][] {
  const conditions: string[][] = [];
  for (const [text] of termsOf(query).filter(([each]) => each !== "AND")) {
    const last = conditions.at(-1);
    if (last && (text === "OR" || /^(OR|NOT)$/.test(last.at(-1) ?? ""))) last.push(text);
    else conditions.push([text]);
  }
  return conditions;
}

/** The part of a query that is about any of the fields, and the rest. */
export function partition(query: string, ...fields: string[]): [string, string] {
  const isAbout = (terms: string[]): boolean =>
    terms.some((text) => fields.includes(/^-?(\w+):/.exec(text)?.[1]?.toLowerCase() ?? ""));
  const all = conditionsOf(query);
  return [
    all.filter(isAbout).flat().join(" "),
    all
      .filter((each) => !isAbout(each))
      .flat()
      .join(" "),
  ];
}

/** Which crashes a page is about. A period is an age, "all", or FIRST..LAST. */
export interface Scope {
  q: string;
  product: string;
  version: string;
  period: string;
}

/** A time that was typed outranks the period that nobody chose. */
export function readScope(params: URLSearchParams, usualPeriod: string): Scope {
  const q = params.get("q") ?? "";
  const [times] = partition(q, "since", "until", "before", "date");
  return {
    q,
    product: params.get("product") ?? "",
    version: params.get("version") ?? "",
    period: params.get("period") ?? (times ? "all" : usualPeriod),
  };
}

/** What was typed comes first, so that a mistake's position is one in the box. */
export function scopeQuery({ q, product, version, period }: Scope): string {
  return allOf(
    q,
    product && term("product", product),
    version && term("version", version),
    period !== "all" && `${period.includes("..") ? "date" : "since"}:${period}`,
  );
}

const collator = new Intl.Collator("en", { numeric: true });

/** Good enough to stack a chart by. Only the server can order hashes. */
export function compareVersions(a: string, b: string): number {
  const prerelease = /(?<=\d)[-.]?(?:alpha|beta|rc|pre|dev).*/i;
  return (
    collator.compare(a.replace(prerelease, ""), b.replace(prerelease, "")) ||
    Number(prerelease.test(b)) - Number(prerelease.test(a)) ||
    collator.compare(a, b)
  );
}
