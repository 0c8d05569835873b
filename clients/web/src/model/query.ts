// Writes the query language of docs/search.md.
import { joined } from "./format";

/** As a value that matches only itself. The language cannot escape a curly quote. */
export function quoted(value: string): string {
  if (/^[\w.+@/][\w.+@/-]*$/.test(value)) return value;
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

export const allOf = (...terms: (string | null | undefined | false)[]): string =>
  joined(" ", ...terms);

/** Which crashes a page is about. A period is an age, "all", or FIRST..LAST. */
export interface Scope {
  q: string;
  product: string;
  version: string;
  period: string;
}

export function readScope(params: URLSearchParams, usualPeriod: string): Scope {
  return {
    q: params.get("q") ?? "",
    product: params.get("product") ?? "",
    version: params.get("version") ?? "",
    period: params.get("period") ?? usualPeriod,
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

const UUID = /\b[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}\b/gi;
const EMAIL = /[\w.+-]+@[\w-]+(?:\.[\w-]+)+/g;

/** What could identify a crash or a customer, in a passage from a ticket. */
export function idsIn(text: string): string[] {
  const passage = text.slice(0, 10_000);
  return [...new Set([...(passage.match(UUID) ?? []), ...(passage.match(EMAIL) ?? [])])];
}

/** Whether the query can only be meant as the id of one crash, in a form that tickets hold. */
export function namesOneCrash(query: string): boolean {
  const id =
    /^(?:id:|crash ?id[:=]\s*|\S*\/)?[{(]?(?:bp-)?[\da-f][\da-f-]{5,35}(?:[}).,]|[?#/]\S*)?$/i;
  return id.test(query.trim());
}

const collator = new Intl.Collator("en", { numeric: true });

/** Good enough for menus and legends: it is the server's order that decides anything. */
export function compareVersions(a: string, b: string): number {
  const prerelease = /(?<=\d)[-.]?(?:alpha|beta|rc|pre|dev).*/i;
  return (
    collator.compare(a.replace(prerelease, ""), b.replace(prerelease, "")) ||
    Number(prerelease.test(b)) - Number(prerelease.test(a)) ||
    collator.compare(a, b)
  );
}
