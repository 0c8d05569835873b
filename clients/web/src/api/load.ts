// Keeps what a page shows in step with the server.
import { useEffect, useRef, useState } from "preact/hooks";
import { type Answer, type Input, type Route, apiUrl, get } from "./client";
import { Observable, useObserved } from "./observable";

export interface Loaded<T> {
  data?: T;
  error?: unknown;
  /** The data, if any, is still that of the previous request. */
  isPending: boolean;
}

const MAX_REMEMBERED = 24;

// So that Back shows a page at once, where it was left, and only then asks again.
const remembered = new Map<string, unknown>();
const generation = new Observable(0);

/** Loads again whatever is in sight. Call it after any change. */
export function refresh(): void {
  generation.value++;
}

export function forgetAll(): void {
  remembered.clear();
}

function remember(key: string, data: unknown): void {
  remembered.delete(key);
  remembered.set(key, data);
  for (const oldest of [...remembered.keys()].slice(0, -MAX_REMEMBERED)) remembered.delete(oldest);
}

/**
 * Runs `load` whenever the key changes, and not at all while that is null. `pollAfter` may give the
 * milliseconds until it should run again.
 */
export function useLoad<T>(
  key: string | null,
  load: (signal: AbortSignal) => Promise<T>,
  pollAfter?: (data: T) => number | null,
): Loaded<T> {
  const [last, setLast] = useState<{ key: string; data?: T; error?: unknown } | null>(null);
  const latest = useRef({ load, pollAfter });
  latest.current = { load, pollAfter };
  const wanted = useObserved(generation);

  useEffect(() => {
    if (key === null) return;
    const abort = new AbortController();
    let timer = 0;
    let delay: number | null | undefined;
    const run = async (): Promise<void> => {
      const result = await latest.current.load(abort.signal).then(
        (data) => ({ key, data }),
        (error: unknown) => ({ key, error }),
      );
      if (abort.signal.aborted) return;
      if ("data" in result) {
        remember(key, result.data);
        delay = latest.current.pollAfter?.(result.data);
      } else {
        remembered.delete(key);
      }
      setLast(result);
      if (delay) timer = setTimeout(() => void run(), delay);
    };
    void run();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [key, wanted]);

  if (key === null) return { isPending: false };
  if (last?.key === key) return { data: last.data, error: last.error, isPending: false };
  return { data: (remembered.get(key) as T | undefined) ?? last?.data, isPending: true };
}

export function useGet<P extends Route<"get">>(
  route: P,
  input: Input<"get", P> | null,
  pollAfter?: (data: Answer<"get", P>) => number | null,
): Loaded<Answer<"get", P>> {
  const key = input && apiUrl("get", route, input);
  return useLoad(key, (signal) => get(route, input as Input<"get", P>, signal), pollAfter);
}

export const pause = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));
