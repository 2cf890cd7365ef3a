// The app's functions. All run the same workflow: one for requests and parents, and one for each cron or event trigger.

import { type GetFunctionInput, Inngest, NonRetriableError } from "inngest";
import { definition } from "../definition.ts";
import { Failure } from "../edgewise/errors.ts";
import type { Start, Value } from "../edgewise/host.ts";
import { pack } from "../edgewise/packing.ts";
import { execute } from "../edgewise/run.ts";
import { tickInput } from "../edgewise/ticks.ts";
import { workflow } from "../workflow.ts";
import { inngestHost } from "./host.ts";
import { appId, derivedId, RUN, startEventName } from "./names.ts";
import { CompletionOrder, Replay } from "./replay.ts";
import { triggers } from "./triggers.ts";

/** The most that Inngest allows. Each step ends its own retries sooner, by its node's policy. */
const retries = 20;
const MINUTE_MS = 60_000;

// Checkpointing would run several steps in one request, whose replay knows only the order of those before it.
export const inngest = new Inngest({ id: appId(definition.name), checkpointing: false, middleware: [CompletionOrder] });

async function run(context: GetFunctionInput<typeof inngest>, id: string, start: Start): Promise<Value> {
  const replay = new Replay(context.completed);
  try {
    return await execute(inngestHost(id, context.step, context.attempt, replay), workflow, start);
  } catch (thrown) {
    // Another replay would fail in the same way.
    throw new NonRetriableError(thrown instanceof Failure ? pack(thrown) : String(thrown), { cause: thrown });
  } finally {
    replay.end();
  }
}

function timeOf(event: { data: Value; ts?: number }): number {
  const time = event.data.scheduledAt ?? Math.round((event.ts ?? 0) / MINUTE_MS) * MINUTE_MS;
  return new Date(time).getTime();
}

export const functions = [
  inngest.createFunction(
    { id: RUN, name: definition.name, retries, triggers: { event: startEventName(definition.name) } },
    async (context) => {
      const data: Value = context.event.data;
      const output = await run(context, data.id, JSON.parse(data.start));
      // For a parent as text, since Inngest would sort the output's keys.
      return data.awaited ? JSON.stringify(output ?? null) : output;
    },
  ),
  ...triggers.map(({ id, on, fired }) =>
    inngest.createFunction({ id, name: `${definition.name} (${id})`, retries, triggers: on }, (context) => {
      const input = "cron" in on ? tickInput(definition, fired, timeOf(context.event)) : context.event.data;
      return run(context, derivedId(context.runId), { input, fired });
    }),
  ),
];
