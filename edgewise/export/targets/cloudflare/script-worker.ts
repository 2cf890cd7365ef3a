// The Worker of a script: a run lasts as long as its request, and nothing of it is stored.

import { directHost } from "../edgewise/direct.ts";
import { Failure, Fault } from "../edgewise/errors.ts";
import type { Start, Value } from "../edgewise/host.ts";
import { execute } from "../edgewise/run.ts";
import { steps } from "../steps.ts";
import { workflow } from "../workflow.ts";
import { handlers } from "./handlers.ts";
import { childWorkflow, create, type Env, environmentOf, instanceId } from "./instances.ts";

function answer(env: Env, id: string, start: Start): Promise<Value> {
  const host = directHost(id, steps, environmentOf(env), async (operation, name, childStart) => {
    const childId = await instanceId(id, operation.name);
    await create(childWorkflow(env, name), childId, childStart).catch((thrown) => {
      throw new Fault("ChildUnreachable", `the child's Workflow cannot be reached: ${thrown}`, 0);
    });
    return childId;
  });
  return execute(host, workflow, start);
}

export default handlers((env) => ({
  answer: (id, start) => answer(env, id, start),
  // It runs before the response is sent, because Cloudflare cuts off work soon afterwards.
  async start(id, start) {
    try {
      await answer(env, id, start);
    } catch (thrown) {
      if (!(thrown instanceof Failure)) throw thrown;
      console.error({ run: id, error: thrown.error });
    }
  },
  signal: async () => false,
}));
