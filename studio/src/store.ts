import { useSyncExternalStore } from "react";

/** A value that lives outside React, and that components can follow. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  const get = () => value;
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  };
  const set = (next: T) => {
    value = next;
    listeners.forEach((listener) => listener());
  };
  const useValue = () => useSyncExternalStore(subscribe, get);
  return { get, set, useValue };
}

/** A browser may refuse storage, and then a setting lasts as long as the page. */
export function remember(key: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(`edgewise.${key}`);
    else localStorage.setItem(`edgewise.${key}`, value);
  } catch {
    // See above.
  }
}

export function recall(key: string): string | null {
  try {
    return localStorage.getItem(`edgewise.${key}`);
  } catch {
    return null;
  }
}
