import { useLayoutEffect, useState } from "preact/hooks";

/** A value that outlives the components that show it. */
export class Observable<T> {
  #value: T;
  readonly #listeners = new Set<(value: T) => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set value(value: T) {
    this.#value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Calls the listener now and at every change, until the function that it returns is called. */
  watch(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    listener(this.#value);
    return () => this.#listeners.delete(listener);
  }
}

export function useObserved<T>(observable: Observable<T>): T {
  const [, rerender] = useState(observable.value);
  useLayoutEffect(() => observable.watch(rerender), [observable]);
  return observable.value;
}
