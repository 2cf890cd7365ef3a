import { Context } from "@temporalio/activity";
import { attempt } from "../edgewise/attempt.ts";
import { Failure, retryDelay } from "../edgewise/errors.ts";
import type { Call, Value } from "../edgewise/host.ts";
import { environment } from "../node/environment.ts";
import { steps } from "../steps.ts";
import { toTemporal } from "./failures.ts";
import { checkSize } from "./limits.ts";

/** Temporal tells an attempt of a cancel only in answer to a heartbeat. */
export const HEARTBEAT_MS = 2000;

export async function step(call: Call): Promise<Value> {
  const context = Context.current();
  // Temporal's own count includes attempts whose worker was lost, so the heartbeats carry that of the failed ones.
  const failed: number = context.info.heartbeatDetails ?? 0;
  const heartbeats = setInterval(() => context.heartbeat(failed), HEARTBEAT_MS);
  try {
    const output = await attempt(steps, call, failed + 1, environment, context.cancellationSignal);
    checkSize(output, "The node's output", call.nodeId);
    return output;
  } catch (error) {
    if (context.cancellationSignal.aborted) throw context.cancellationSignal.reason;
    if (!(error instanceof Failure)) throw error;
    const delayMs = retryDelay(call, error, failed + 1);
    if (delayMs !== null) context.heartbeat(failed + 1);
    throw toTemporal(error, delayMs);
  } finally {
    clearInterval(heartbeats);
  }
}
