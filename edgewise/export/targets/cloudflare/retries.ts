// A node's attempts. Cloudflare makes the retries for as long as its schedule is the right one. It cannot wait longer
// for a Retry-After, and the local engine does not record a NonRetryableError, so that a replay would run the node
// again. For those two the step ends by returning the failure, and any further attempt is a step of its own.

import type { WorkflowStep, WorkflowStepConfig } from "cloudflare:workers";
import { attempt } from "../edgewise/attempt.ts";
import { Failure, Fault, retryDelay } from "../edgewise/errors.ts";
import type { Call, Environment, Policy, Value } from "../edgewise/host.ts";
import { pack, unpack } from "../edgewise/packing.ts";
import { steps } from "../steps.ts";
import { isLostStep, isTimeout, messageOf } from "./failures.ts";
import { sleep } from "./waits.ts";

const LONGEST_STEP_MS = 30 * 60_000;
/** Lets `attempt` report a timeout before the engine does. */
const TIMEOUT_MARGIN_MS = 5000;
const LARGEST_RESULT_BYTES = 2 ** 20;

type Round = { output: Value } | { failure: string; attempts: number };

function configOf({ delayMs, backoff, timeoutMs }: Policy, limit: number): WorkflowStepConfig {
  const timeout = Math.min(timeoutMs + TIMEOUT_MARGIN_MS, LONGEST_STEP_MS);
  return { retries: { limit, delay: delayMs, backoff }, timeout };
}

function isOnSchedule(call: Call, failure: Failure, number: number): boolean {
  return retryDelay(call, failure, number) === retryDelay(call, new Failure(failure.error, true), number);
}

function storable(output: Value, nodeId: string): Round {
  if (new TextEncoder().encode(JSON.stringify({ output })).length <= LARGEST_RESULT_BYTES) return { output };
  throw new Fault("OutputTooLarge", "Cloudflare stores at most 1 MiB of a step's output").at(nodeId);
}

function failureOf(thrown: unknown, nodeId: string): Failure {
  const message = messageOf(thrown);
  const failure = unpack(message);
  if (failure) return failure;
  if (isTimeout(thrown)) return new Failure({ message, type: "TimeoutError", nodeId }, true);
  if (isLostStep(thrown)) return new Failure({ message, type: "WorkerLost", nodeId }, true);
  throw thrown;
}

export async function runStep(
  step: WorkflowStep,
  name: string,
  call: Call,
  environment: Environment,
  signal: AbortSignal,
): Promise<Value> {
  const { policy, nodeId } = call;

  async function round(title: string, made: number, limit: number): Promise<Round> {
    try {
      const ended: Round = await step.do<Value>(title, configOf(policy, limit), async (context): Promise<Round> => {
        const number = made + context.attempt;
        if (signal.aborted) return { output: null };
        try {
          return storable(await attempt(steps, call, number, environment, signal), nodeId);
        } catch (thrown) {
          if (!(thrown instanceof Failure)) throw thrown;
          if (context.attempt > limit || isOnSchedule(call, thrown, number)) throw new Error(pack(thrown));
          return { failure: pack(thrown), attempts: number };
        }
      });
      if ("failure" in ended) await showFailure(`${title} · failed`, ended.failure);
      return ended;
    } catch (thrown) {
      return { failure: pack(failureOf(thrown, nodeId)), attempts: made + limit + 1 };
    }
  }

  /** A step that returned looks successful in the dashboard. */
  async function showFailure(title: string, packed: string): Promise<void> {
    const failing = step.do(title, configOf(policy, 0), () => Promise.reject(new Error(packed)));
    await failing.catch((thrown) => failureOf(thrown, nodeId));
  }

  // Cloudflare's schedule has neither a cap nor jitter.
  const hasOwnSchedule = policy.maxDelayMs !== undefined || policy.jitter !== undefined;
  let ended = await round(name, 0, hasOwnSchedule ? 0 : policy.retries);
  while ("failure" in ended) {
    const failure = failureOf(ended.failure, nodeId);
    const delay = retryDelay(call, failure, ended.attempts);
    if (delay === null || signal.aborted) throw failure;
    const title = `${name} · attempt ${ended.attempts + 1}`;
    await sleep(step, `${title} · delay`, delay);
    ended = await round(title, ended.attempts, 0);
  }
  return ended.output;
}
