// The Worker of a workflow: each run is an instance of its Workflow.

import { WorkflowEntrypoint, type WorkflowEvent, type WorkflowStep } from "cloudflare:workers";
import { Failure } from "../edgewise/errors.ts";
import type { Start, Value } from "../edgewise/host.ts";
import { pack } from "../edgewise/packing.ts";
import { execute } from "../edgewise/run.ts";
import { workflow } from "../workflow.ts";
import { handlers } from "./handlers.ts";
import { cloudflareHost } from "./host.ts";
import { create, type Env, eventType, liveInstance, ownWorkflow } from "./instances.ts";

export class EdgewiseWorkflow extends WorkflowEntrypoint<Env, Partial<Start>> {
  override async run(event: WorkflowEvent<Partial<Start>>, step: WorkflowStep): Promise<Value> {
    try {
      return await new Promise((resolve, reject) => {
        const host = cloudflareHost(event.instanceId, step, this.env, reject);
        execute(host, workflow, { input: null, ...event.payload }).then(resolve, reject);
      });
    } catch (thrown) {
      throw thrown instanceof Failure ? new Error(pack(thrown)) : thrown;
    }
  }
}

export default handlers((env) => ({
  start: (id, start) => create(ownWorkflow(env), id, start),
  answer: () => Promise.reject(new Error("only a script answers with its output")),
  async signal(id, type, payload) {
    const instance = await liveInstance(ownWorkflow(env), id);
    await instance?.sendEvent({ type: await eventType(type), payload });
    return instance !== null;
  },
}));
