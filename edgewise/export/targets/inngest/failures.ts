// A Failure crosses Inngest as JSON in an error's message, which is the one field that it always keeps.

import { Failure } from "../edgewise/errors.ts";

export function packed({ error, retryable, leastDelayMs }: Failure): string {
  return JSON.stringify({ ...error, retryable, leastDelayMs });
}

/** Undefined if the error is one of Inngest's own. */
export function unpacked(thrown: Error): Failure | undefined {
  try {
    const { retryable, leastDelayMs, ...error } = JSON.parse(thrown.message);
    return typeof error.nodeId === "string" ? new Failure(error, retryable, leastDelayMs) : undefined;
  } catch {
    return undefined;
  }
}
