// What stands in a view's place while it has nothing to show.
import type { ComponentChildren, VNode } from "preact";
import { ApiError, mayPass, messageOf } from "../api/client";
import { type Loaded, refresh } from "../api/load";
import { sentence } from "./text";

export function Empty(props: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{props.title}</strong>
      {props.children}
    </div>
  );
}

/** One of the server's warnings, if there is one. */
export function Caution({ text }: { text: string | null | undefined }): VNode | null {
  return text ? <p class="callout caution">{sentence(text)}</p> : null;
}

export const isMistakeInQuery = (error: unknown): boolean =>
  error instanceof ApiError && error.problem.position !== undefined;

export function Failure({
  error,
  children,
}: {
  error: unknown;
  children?: ComponentChildren;
}): VNode {
  const status = error instanceof ApiError ? error.status : 0;
  const title = isMistakeInQuery(error)
    ? "The query has a mistake"
    : status === 404
      ? "Not found"
      : "This could not be loaded";
  return (
    <div role="alert">
      <Empty title={title}>
        <p>{sentence(messageOf(error))}</p>
        {mayPass(error) && <button onClick={refresh}>Try again</button>}
        {children}
      </Empty>
    </div>
  );
}

interface AwaitProps<T> {
  from: Loaded<T>;
  /** The height to hold meanwhile. */
  lines?: number;
  children: (data: T) => ComponentChildren;
}

export function Await<T>({ from, lines = 4, children }: AwaitProps<T>): VNode {
  if (from.error) return <Failure error={from.error} />;
  if (from.data === undefined)
    return (
      <div class="skeleton" role="progressbar" aria-label="Loading" aria-busy="true">
        {Array.from({ length: lines }, () => (
          <span />
        ))}
      </div>
    );
  return (
    <div class="loaded" aria-busy={from.isPending}>
      {children(from.data)}
    </div>
  );
}
