import { createStore, recall, remember } from "./store";

export const session = createStore({ token: recall("token"), wasRefused: false });

export function signIn(token: string): void {
  remember("token", token);
  session.set({ token, wasRefused: false });
}

export function signOut({ wasRefused = false } = {}): void {
  remember("token", null);
  session.set({ token: null, wasRefused });
}

/** Takes the token from the link that `edgewise dev` prints, and keeps it out of the history. */
export function signInFromLink(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token || !location.hash.startsWith("#token=")) return;
  history.replaceState(null, "", "#/runs");
  signIn(token);
}

/** Headers and base64 take bytes, written as one character each. */
export function bytesOf(token: string): string {
  return String.fromCharCode(...new TextEncoder().encode(token));
}
