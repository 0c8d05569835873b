// From a frame's file and line to a page of its repository.
import type { Call } from "./stack";
import type { SourceLink } from "./types";

/** With forward slashes, and with "." and ".." worked out as far as they can be. */
function segmentsOf(path: string): string[] {
  const segments: string[] = [];
  for (const segment of path.split(/[/\\]/)) {
    if (segment === "..") segments.pop();
    else if (segment && segment !== ".") segments.push(segment);
  }
  return segments;
}

/** What is left of the path; or null, if it does not begin so. "*" stands for any one folder. */
function after(prefix: string, path: string): string[] | null {
  const [wanted, segments] = [segmentsOf(prefix), segmentsOf(path)];
  const fits = wanted.every((each, i) => each === "*" || each === segments[i]);
  return fits && segments.length > wanted.length ? segments.slice(wanted.length) : null;
}

/** By the first template that suits the call, and that the crash has every annotation for. */
export function sourceUrl(
  links: SourceLink[],
  call: Pick<Call, "file" | "line" | "inApp">,
  annotations: Record<string, string>,
): string | null {
  for (const { product, prefix, url } of links) {
    const path = call.file && after(prefix, call.file);
    if (!path || (!prefix && !call.inApp)) continue;
    if (product && product.toLowerCase() !== annotations.product?.toLowerCase()) continue;
    const valueOf = (name: string): string => {
      if (name === "file") return path.map(encodeURIComponent).join("/");
      if (name === "line") return String(call.line ?? 1);
      const value = Object.hasOwn(annotations, name) ? (annotations[name] ?? "") : "";
      return /^\.*$/.test(value) ? "" : encodeURIComponent(value); // ".." would leave the repository
    };
    const placeholder = /\{([^{}]+)\}/g;
    if ([...url.matchAll(placeholder)].every(([, name = ""]) => valueOf(name)))
      return url.replace(placeholder, (_, name: string) => valueOf(name));
  }
  return null;
}
