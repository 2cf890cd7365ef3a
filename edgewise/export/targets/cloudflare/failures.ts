// Cloudflare keeps nothing of an error but its message, so a Failure travels as JSON in that.

import { Failure } from "../edgewise/errors.ts";

export function pack({ error: { message, type, nodeId }, retryable, leastDelayMs }: Failure): string {
  return JSON.stringify({ message, type, nodeId, retryable, leastDelayMs });
}

/** Null if the text is no packed Failure. The engine may have put the error's name in front. */
export function unpack(text: string): Failure | null {
  try {
    const { message, type, nodeId, retryable, leastDelayMs } = JSON.parse(text.replace(/^(\w+: )*/, ""));
    return typeof nodeId === "string" ? new Failure({ message, type, nodeId }, retryable, leastDelayMs) : null;
  } catch {
    return null;
  }
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The engine's errors lose their class on the way here. */
export function isTimeout(thrown: unknown): boolean {
  return /WorkflowTimeoutError|Execution timed out/.test(String(thrown));
}

/** The engine gave up on one step. Its other errors, such as that of a pause, concern the whole instance. */
export function isLostStep(thrown: unknown): boolean {
  return /WorkflowInternalError|internal workflows error|output is too large/.test(String(thrown));
}
