// Telling Cloudflare's own errors apart, of which only the message arrives.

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
