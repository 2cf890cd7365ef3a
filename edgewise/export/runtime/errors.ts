// The ways in which a node can end other than with an output.

import type { Policy, Value } from "./host.ts";

export interface NodeError {
  message: string;
  type: string;
  nodeId: string;
}

/** A node failed. Its fields are JSON, so that it can cross a provider's boundaries whole. */
export class Failure extends Error {
  readonly error: NodeError;
  readonly retryable: boolean;
  readonly leastDelayMs: number;

  constructor(error: NodeError, retryable: boolean, leastDelayMs = 0) {
    super(error.message);
    this.name = error.type;
    this.error = error;
    this.retryable = retryable;
    this.leastDelayMs = leastDelayMs;
  }
}

/** The scope that the code ran in has been stopped. */
export class Canceled extends Error {}

/** Thrown by a `break` node, through the containers between it and its loop. */
export class Break extends Error {
  /** That of the arm which it ended, where an arm is a function and returns this. */
  readonly result: Value;

  constructor(result: Value = null) {
    super("break");
    this.result = result;
  }
}

/** Raised by the runtime where the node is not known. Without a `retryAfterMs`, trying again would not help. */
export class Fault extends Error {
  readonly retryAfterMs: number | undefined;

  constructor(type: string, message: string, retryAfterMs?: number) {
    super(message);
    this.name = type;
    this.retryAfterMs = retryAfterMs;
  }

  at(nodeId: string): Failure {
    const error = { message: this.message, type: this.name, nodeId };
    return new Failure(error, this.retryAfterMs !== undefined, this.retryAfterMs);
  }
}

/** Lets anything but a `break` pass through. */
export function expectBreak(thrown: unknown): true {
  if (thrown instanceof Break) return true;
  throw thrown;
}

const LONGEST_DELAY_MS = 365 * 86_400_000;

/** The wait after that attempt, which counts from 1; null if it was the last. */
export function retryDelay(policy: Policy, failure: Failure, attempt: number): number | null {
  if (!failure.retryable || attempt > policy.retries) return null;
  const factor = { constant: 1, linear: attempt, exponential: 2 ** Math.min(attempt - 1, 60) }[policy.backoff];
  return Math.min(Math.max(policy.delayMs * factor, failure.leastDelayMs), LONGEST_DELAY_MS);
}
