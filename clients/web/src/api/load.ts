// Keeps what a page shows in step with the server.
import { useEffect, useRef, useState } from "preact/hooks";
import { type Answer, type Input, type Route, apiUrl, get, mayPass } from "./client";
import { Observable } from "./observable";

export interface Loaded<T> {
  data?: T;
  error?: unknown;
  /** The data, if any, is still that of the previous request. */
  isPending: boolean;
}

const MAX_REMEMBERED = 24;
const RETRY_PAUSE = 4000;

// So that Back shows a page at once, where it was left, and only then asks again.
const remembered = new Map<string, unknown>();
const generation = new Observable(0);

/** The loads that still show their last data, because the server has stopped answering. */
export const outdated = new Observable<unknown[]>([]);

/** Loads again whatever is in sight. Call it after any change. */
export function refresh(): void {
  generation.value++;
}

function remember(key: string, data: unknown): void {
  remembered.delete(key);
  remembered.set(key, data);
  for (const oldest of [...remembered.keys()].slice(0, -MAX_REMEMBERED)) remembered.delete(oldest);
}

interface Outcome<T> {
  key: string;
  data?: T;
  error?: unknown;
}

interface Source<T> {
  load: (signal: AbortSignal) => Promise<T>;
  pollAfter?: (data: T) => number | null;
}

/** Loads now, at each refresh, when a poll is due and after a failure that may pass. */
function keepLoading<T>(
  key: string,
  source: { current: Source<T> },
  show: (outcome: Outcome<T>) => void,
): () => void {
  const abort = new AbortController();
  const markOutdated = (is: boolean): void => {
    if (is !== outdated.value.includes(abort))
      outdated.value = is
        ? [...outdated.value, abort]
        : outdated.value.filter((each) => each !== abort);
  };
  let data = remembered.get(key) as T | undefined;
  let timer = 0;
  let requests = 0;

  // A refresh waits for a load that is under way, or a slow one might never end.
  const run = async (): Promise<void> => {
    clearTimeout(timer);
    if (requests++ > 0) return;
    let error: unknown;
    try {
      data = await source.current.load(abort.signal);
    } catch (caught) {
      error = caught;
      if (!mayPass(error)) data = undefined;
    }
    if (abort.signal.aborted) return;
    remember(key, data);
    markOutdated(error !== undefined && data !== undefined);
    show(data === undefined ? { key, error } : { key, data });
    const delay = mayPass(error)
      ? RETRY_PAUSE
      : data !== undefined && source.current.pollAfter?.(data);
    const isWantedAgain = requests > 1;
    requests = 0;
    if (isWantedAgain) void run();
    else if (delay) timer = setTimeout(() => void run(), delay);
  };

  const unwatch = generation.watch(() => void run());
  return () => {
    unwatch();
    abort.abort();
    clearTimeout(timer);
    markOutdated(false);
  };
}

/**
 * Runs `load` whenever the key changes, and not at all while that is null. `pollAfter` may give the
 * milliseconds until it should run again.
 */
export function useLoad<T>(
  key: string | null,
  load: Source<T>["load"],
  pollAfter?: Source<T>["pollAfter"],
): Loaded<T> {
  const [last, setLast] = useState<Outcome<T> | null>(null);
  const source = useRef({ load, pollAfter });
  source.current = { load, pollAfter };
  useEffect(() => (key === null ? undefined : keepLoading(key, source, setLast)), [key]);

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
