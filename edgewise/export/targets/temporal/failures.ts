// A Failure crosses Temporal's boundaries as an ApplicationFailure, whose details hold it whole.

import { ApplicationFailure, TimeoutFailure } from "@temporalio/common";
import { Failure, type NodeError } from "../edgewise/errors.ts";

interface Details {
  error: NodeError;
  retryable: boolean;
}

/** Protocol buffers take no half of a surrogate pair. */
const shown = (text: string) => text.slice(0, 1000).replace(/\p{Cs}/gu, "\ufffd");

/** Without a delay, Temporal does not try again. */
export function toTemporal({ error, retryable }: Failure, delayMs: number | null = null): ApplicationFailure {
  const failure = ApplicationFailure.create({
    message: shown(error.message),
    type: shown(error.type),
    details: [{ error, retryable } satisfies Details],
    nonRetryable: delayMs === null,
    nextRetryDelay: delayMs === null ? undefined : Math.max(Math.ceil(delayMs), 1), // Zero would mean "not set".
  });
  failure.stack = ""; // It would show this function and nothing of the node.
  return failure;
}

/** For the cause of a failed activity or workflow. The node is blamed for a failure that Temporal itself reports. */
export function fromTemporal(cause: Error | undefined, nodeId = ""): Failure {
  const details = cause instanceof ApplicationFailure ? (cause.details?.[0] as Details | undefined) : undefined;
  if (details?.error) return new Failure(details.error, details.retryable);
  return new Failure({ message: cause?.message ?? "Temporal gave no reason", type: typeOf(cause), nodeId }, true);
}

function typeOf(cause: Error | undefined): string {
  if (cause instanceof TimeoutFailure) return cause.timeoutType === "HEARTBEAT" ? "WorkerLost" : "TimeoutError";
  return (cause instanceof ApplicationFailure ? cause.type : cause?.name) || "Error";
}
