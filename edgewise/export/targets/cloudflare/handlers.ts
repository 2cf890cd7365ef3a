// What starts runs: requests and Cron Triggers.

import type { Runs } from "../edgewise/host.ts";
import { routes } from "../edgewise/routes.ts";
import { tickInput } from "../edgewise/ticks.ts";
import { definition } from "../definition.ts";
import { schedules } from "../wiring.ts";
import { type Env, instanceId } from "./instances.ts";

export function handlers(runsOf: (env: Env) => Runs): ExportedHandler<Env> {
  return {
    fetch: (request, env) => routes(definition, runsOf(env), env)(request),
    async scheduled({ cron, scheduledTime }, env) {
      for (const { fired } of schedules.filter(({ crons }) => crons.includes(cron))) {
        const input = tickInput(definition, fired, scheduledTime - (scheduledTime % 60_000));
        // Two expressions of one trigger can match the same minute. They then share an id.
        await runsOf(env).start(await instanceId(fired, input.scheduledAt), { input, fired });
      }
    },
  };
}
