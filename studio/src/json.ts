/** JSON that keeps every digit. A number that JavaScript would round becomes a `LosslessNumber`. */
import { isInteger, isSafeNumber, LosslessNumber } from "lossless-json";

export { LosslessNumber };

export type Json = null | boolean | number | LosslessNumber | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

const MAY_BE_ROUNDED = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

// Such numbers pass through the built-in JSON as marked strings. The library's own parser drops the key `__proto__`,
// and its writer takes a user's object with the key `isLosslessNumber` for a number.
const MARK = `number-${crypto.getRandomValues(new Uint32Array(4)).join("")}:`;
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");

const isExact = (number: string) => (isInteger(number) ? Number.isSafeInteger(Number(number)) : isSafeNumber(number));

/** Throws a SyntaxError. */
export function parse<T = Json>(text: string): T {
  const rounded = JSON.parse(text); // First, so that an error speaks of the text as it was given.
  if (!MAY_BE_ROUNDED.test(text)) return rounded;
  const marked = text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') || isExact(token) ? token : `"${MARK}${token}"`));
  if (marked === text) return rounded;
  return JSON.parse(marked, (_, each) => (typeof each === "string" && each.startsWith(MARK) ? new LosslessNumber(each.slice(MARK.length)) : each));
}

export function stringify(value: unknown, indent?: number): string {
  return JSON.stringify(value ?? null, (_, each) => (each instanceof LosslessNumber ? MARK + each.value : each), indent).replace(MARKED, "$1");
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LosslessNumber);
}
