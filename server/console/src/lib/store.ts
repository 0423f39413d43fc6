// An observable store for state that lives outside React and the query cache.
import { useSyncExternalStore } from "react";

export class Store<T> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T) {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };
}

/** `select` must return a stable part of the value, not a newly created object. */
export function useStore<T, Part = T>(
  store: Store<T>,
  select = (value: T) => value as unknown as Part,
): Part {
  return useSyncExternalStore(store.subscribe, () => select(store.value));
}
