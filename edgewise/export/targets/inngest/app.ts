// Everything that the app answers: Inngest's requests, the webhooks and the API.

import { serve } from "inngest/edge";
import { definition } from "../definition.ts";
import { directHost } from "../edgewise/direct.ts";
import type { Runs, Start } from "../edgewise/host.ts";
import { routes } from "../edgewise/routes.ts";
import { execute } from "../edgewise/run.ts";
import { environment } from "../node/environment.ts";
import { steps } from "../steps.ts";
import { workflow } from "../workflow.ts";
import { functions, inngest } from "./functions.ts";
import { derivedId, signalEvent, startEvent } from "./names.ts";

async function send(name: string, id: string, start: Start): Promise<string> {
  await inngest.send(startEvent(name, id, start));
  return id;
}

const runs: Runs = {
  async start(id, start) {
    await send(definition.name, id, start);
  },

  answer(id, start) {
    const host = directHost(id, steps, environment, (operation, child, childStart) =>
      send(child, derivedId(id, operation.name), childStart),
    );
    return execute(host, workflow, start);
  },

  /** Inngest does not say whether an event reached a run. */
  async signal(id, type, payload) {
    await inngest.send(signalEvent(id, type, payload ?? null));
    return true;
  },
};

const answerInngest = serve({ client: inngest, functions, enableUnauthedSync: false });
const answerOthers = routes(definition, runs, environment.variables);

export function app(request: Request): Promise<Response> {
  return new URL(request.url).pathname === "/api/inngest" ? answerInngest(request) : answerOthers(request);
}
