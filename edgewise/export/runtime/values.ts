// What expressions are made of. A variable is undefined while its node has no output.

import { Fault } from "./errors.ts";
import type { Value } from "./host.ts";
import { isBlank } from "./params.ts";

// JSON holds no functions, so one can only be a method that an array or a string inherits.
const isMissing = (value: Value) => value === undefined || typeof value === "function";

export function need(value: Value, path: string): Value {
  if (isMissing(value)) throw new Fault("ExpressionError", `{{${path}}} has no value`);
  return value;
}

/** For a value whose key is about to be read. */
export const needObject = (value: Value, path: string): Value => need(value ?? undefined, path);

export const orNull = (value: Value): Value => (isMissing(value) ? null : value);

/** For a key that every object inherits, such as `constructor`. */
export const own = (value: Value, key: string): Value => (Object.hasOwn(value ?? {}, key) ? value[key] : undefined);

/** The values of the edges that are active. */
export const active = (values: Value[]): Value[] => values.filter((value) => value !== undefined);

/** The result of an arm or a run: the output of the last node that has one. */
export const last = (outputs: Value[]): Value => active(outputs).at(-1) ?? null;

export const asText = (value: Value): string => (typeof value === "string" ? value : JSON.stringify(value));

export function text(parts: TemplateStringsArray, ...values: Value[]): string {
  return String.raw({ raw: parts }, ...values.map(asText));
}

export const isObject = (value: Value): boolean => typeof value === "object" && value !== null && !Array.isArray(value);

function sameJson(first: Value, second: Value): boolean {
  if (typeof first !== "object" || typeof second !== "object" || !first || !second) return first === second;
  const keys = Object.keys(first);
  return (
    Array.isArray(first) === Array.isArray(second) &&
    keys.length === Object.keys(second).length &&
    keys.every((key) => sameJson(first[key], own(second, key)))
  );
}

export function firstMatch(value: Value, cases: { equals: Value; handle: string }[]): string {
  return cases.find(({ equals }) => sameJson(equals, value))?.handle ?? "default";
}

export function fail(message: Value): Value {
  throw new Fault("NodeFailed", isBlank(message) ? "Failed" : asText(message), 0);
}

type Keys = { [key: string]: Keys } | null;

/** Only those keys of a value, so that a step in a loop is not handed the loop's whole list each time. */
export function pruned(value: Value, keys: Keys): Value {
  if (!keys) return value;
  if (Array.isArray(value) && sameJson(keys, { length: null })) return { length: value.length };
  if (!isObject(value)) return value;
  const present = Object.entries(keys).filter(([key]) => Object.hasOwn(value, key));
  return Object.fromEntries(present.map(([key, inner]) => [key, pruned(value[key], inner)]));
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** An integer that a number cannot hold becomes text, so that an id keeps its digits. */
export function parseJson(json: string): Value {
  const value = JSON.parse(json);
  if (!/\d{16}/.test(json)) return value;
  const isUnsafe = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (isUnsafe(token) ? `"${token}"` : token)));
}
