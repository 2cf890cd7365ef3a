// Sleeps and waits of any length. The names of further steps hold a "·", which no operation's name does.

import type { WorkflowStep } from "cloudflare:workers";
import type { Value } from "../edgewise/host.ts";
import { isTimeout } from "./failures.ts";
import { eventType } from "./instances.ts";

const LONGEST_WAIT_MS = 365 * 86_400_000;
const SHORTEST_EVENT_WAIT_MS = 1000;

function* years(name: string, milliseconds: number): Generator<[string, number]> {
  for (let year = 1, left = Math.ceil(milliseconds); left > 0; year++, left -= LONGEST_WAIT_MS) {
    yield [year === 1 ? name : `${name} · year ${year}`, Math.min(left, LONGEST_WAIT_MS)];
  }
}

export async function sleep(step: WorkflowStep, name: string, milliseconds: number): Promise<void> {
  for (const [part, length] of years(name, milliseconds)) await step.sleep(part, length);
}

/** `step.sleepUntil` throws for a time that has passed, which in a replay it may have. */
export async function sleepUntil(step: WorkflowStep, name: string, epochMs: number): Promise<void> {
  await sleep(step, name, await step.do(`${name} · time left`, async () => epochMs - Date.now()));
}

export async function receive(
  step: WorkflowStep,
  name: string,
  type: string,
  timeoutMs: number | null,
): Promise<{ payload: Value } | null> {
  for (const [part, length] of years(name, Math.max(timeoutMs ?? Infinity, 1))) {
    const options = { type: await eventType(type), timeout: Math.max(length, SHORTEST_EVENT_WAIT_MS) };
    try {
      const event = await step.waitForEvent<Value>(part, options);
      return { payload: event.payload ?? null };
    } catch (thrown) {
      if (!isTimeout(thrown)) throw thrown;
    }
  }
  return null;
}
