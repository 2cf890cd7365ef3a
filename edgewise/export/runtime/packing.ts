// For providers that keep nothing of an error but its message, a Failure travels as JSON in that.

import { Failure } from "./errors.ts";

export function pack({ error: { message, type, nodeId }, retryable, leastDelayMs }: Failure): string {
  return JSON.stringify({ message, type, nodeId, retryable, leastDelayMs });
}

/** Null if the text is no packed Failure. The provider may have put the error's name in front. */
export function unpack(text: string): Failure | null {
  try {
    const { message, type, nodeId, retryable, leastDelayMs } = JSON.parse(text.replace(/^(\w+: )*/, ""));
    return typeof nodeId === "string" ? new Failure({ message, type, nodeId }, retryable, leastDelayMs) : null;
  } catch {
    return null;
  }
}
