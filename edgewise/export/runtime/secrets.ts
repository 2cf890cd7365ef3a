// What `env.NAME` reads, and what must not show in logs and errors.

import { base64 } from "./digests.ts";
import { Fault } from "./errors.ts";
import type { Value } from "./host.ts";

export const PREFIX = "EDGEWISE_SECRET_";
export const VAR_PREFIX = "EDGEWISE_VAR_";
const DISTINCTIVE = 8; // Shorter secrets are masked only as whole words, or they would riddle ordinary text.

type Secrets = Record<string, string>;

export function setting(variables: object, name: string): string | undefined {
  const value: unknown = Reflect.get(variables, name);
  return typeof value === "string" ? value : undefined;
}

function startingWith(prefix: string, variables: object): Secrets {
  const found = Object.entries(variables).filter(
    ([name, value]) => name.startsWith(prefix) && typeof value === "string",
  );
  return Object.fromEntries(found.map(([name, value]) => [name.slice(prefix.length), value]));
}

export function secretsIn(variables: object): Secrets {
  return startingWith(PREFIX, variables);
}

/** Of a name that is set as both, the secret counts, so that what is read is also masked. */
export function envIn(variables: object): Secrets {
  return { ...startingWith(VAR_PREFIX, variables), ...secretsIn(variables) };
}

export function secret(secrets: Secrets, name: string): Value {
  if (Object.hasOwn(secrets, name)) return secrets[name];
  const cause = `${PREFIX}${name} is not set, nor is ${VAR_PREFIX}${name}`;
  throw new Fault("ExpressionError", `{{env.${name}}} has no value: ${cause}`);
}

function urlParts(url: URL): string[] {
  const segments = url.pathname.split("/").filter((segment) => segment.length >= 2 * DISTINCTIVE);
  const query = url.search.slice(1);
  const values = query.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1));
  return [url.password || url.username, url.pathname, query, ...segments, ...values];
}

function spellings(value: string): string[] {
  const bytes = new TextEncoder().encode(value);
  // What it becomes within longer base64, such as a Basic login, depends on where it starts.
  const inside = [0, 1, 2].map((skip) => base64(bytes.slice(skip, bytes.length - ((bytes.length - skip) % 3))));
  // Messages show a URL without its login and query, and its path or password may be the secret part.
  const url = URL.canParse(value) ? new URL(value) : undefined;
  const parts = [...inside, ...(url ? urlParts(url) : [])];
  const encoded = [percentEncoded(value), encodeURI(value), new URLSearchParams({ "": value }).toString().slice(1)];
  const whole = [value, value.trim(), JSON.stringify(value).slice(1, -1), base64(bytes), ...encoded];
  return [...whole, ...parts.filter((part) => part.length >= DISTINCTIVE)];
}

function leaves(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  return typeof value === "object" && value ? Object.values(value).flatMap(leaves) : [];
}

/** The strings and numbers of a secret that is JSON, which code may use one by one. */
function jsonParts(value: string): string[] {
  try {
    return leaves(JSON.parse(value)).filter((part) => part.trim().length >= DISTINCTIVE && !/\p{Cs}/u.test(part));
  } catch {
    return [];
  }
}

export function masked(message: string, secrets: Secrets): string {
  const values = Object.values(secrets).filter((value) => value.trim());
  const patterns = [...values, ...values.flatMap(jsonParts)]
    .flatMap(spellings)
    .sort((first, second) => second.length - first.length)
    .map((form) => {
      const pattern = form.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      return form.length >= DISTINCTIVE ? pattern : `(?<![A-Za-z0-9])${pattern}(?![A-Za-z0-9])`;
    });
  return patterns.length ? message.replace(new RegExp(patterns.join("|"), "g"), "***") : message;
}

/** Stricter than encodeURIComponent, which leaves !'()* as they are. */
export function percentEncoded(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}
