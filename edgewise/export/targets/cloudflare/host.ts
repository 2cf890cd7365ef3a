// The durable primitives of one Workflow instance.

import type { WorkflowStep } from "cloudflare:workers";
import { Canceled, Failure, Fault } from "../edgewise/errors.ts";
import type { Host, Operation, Value } from "../edgewise/host.ts";
import { Child } from "./child.ts";
import { childWorkflow, type Env, environmentOf, eventType, ownWorkflow } from "./instances.ts";
import { Journal } from "./journal.ts";
import { runStep } from "./retries.ts";
import { receive, sleep, sleepUntil } from "./waits.ts";

/**
 * The engine throws into the workflow to pause it, among other things. That is no node's failure and must not reach
 * `catch` and `finally` arms, so it goes to `interrupt` and the operation never ends.
 */
export function cloudflareHost(runId: string, step: WorkflowStep, env: Env, interrupt: (why: unknown) => void): Host {
  const journal = new Journal(step);

  function divert(thrown: unknown): Promise<never> {
    if (thrown instanceof Failure || thrown instanceof Fault || thrown instanceof Canceled) throw thrown;
    interrupt(thrown);
    return new Promise(() => {});
  }

  function play<T>(operation: Operation, work: (signal: AbortSignal) => Promise<T>, giveUp?: () => Promise<void>) {
    const guarded = (signal: AbortSignal) => work(signal).catch(divert);
    return journal.play(operation, guarded, giveUp).catch(divert);
  }

  /** A wait cannot be withdrawn. What it takes after it was given up is sent again, for the next one. */
  async function passOn(name: string, type: string, event: { payload: Value } | null): Promise<void> {
    if (!event) return;
    await step.do(`${name} · pass on`, async () => {
      const instance = await ownWorkflow(env).get(runId);
      await instance.sendEvent({ type: await eventType(type), payload: event.payload });
    });
  }

  const child = ({ name }: Operation, workflow: string) => new Child(step, runId, name, childWorkflow(env, workflow));

  return {
    runId,
    step: (operation, call) =>
      play(operation, (signal) => runStep(step, operation.name, call, environmentOf(env), signal)),
    sleep: (operation, milliseconds) => play(operation, () => sleep(step, operation.name, milliseconds)),
    sleepUntil: (operation, epochMs) => play(operation, () => sleepUntil(step, operation.name, epochMs)),
    waitForEvent(operation, type, timeoutMs) {
      const arrival = receive(step, operation.name, type, timeoutMs).catch(divert);
      const giveUp = async () => void arrival.then((event) => passOn(operation.name, type, event)).catch(divert);
      return play(operation, () => arrival, giveUp);
    },
    startChild: (operation, workflow, start) => play(operation, async () => child(operation, workflow).start(start)),
    async awaitChild(operation, workflow, start, timeoutMs) {
      const awaited = child(operation, workflow);
      const run = (signal: AbortSignal) => awaited.run(start, timeoutMs, signal);
      return play(operation, run, () => awaited.giveUp());
    },
  };
}
