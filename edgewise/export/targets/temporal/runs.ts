// What the HTTP routes do, on Temporal's client. A run's id is its Workflow Id.

import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from "@temporalio/client";
import { HTTPException } from "hono/http-exception";
import { definition } from "../definition.ts";
import type { Runs, Start, Value } from "../edgewise/host.ts";
import { fromTemporal } from "./failures.ts";
import { checkSize } from "./limits.ts";
import { eventSignal, temporalName } from "./names.ts";

function checkBody(value: Value): void {
  try {
    checkSize(value, "the request");
  } catch (error) {
    throw new HTTPException(413, { message: (error as Error).message });
  }
}

export function temporalRuns(client: Client): Runs {
  const taskQueue = temporalName(definition.name);

  async function start(workflowId: string, given: Start): Promise<void> {
    checkBody(given);
    const options = { workflowId, taskQueue, args: [given], workflowIdReusePolicy: "REJECT_DUPLICATE" as const };
    try {
      await client.workflow.start(taskQueue, options);
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }

  return {
    start,
    async answer(id, given) {
      await start(id, given);
      try {
        return await client.workflow.result(id);
      } catch (error) {
        throw error instanceof WorkflowFailedError ? fromTemporal(error.cause) : error;
      }
    },
    async signal(id, type, payload) {
      checkBody({ type, payload });
      try {
        await client.workflow.getHandle(id).signal(eventSignal, { type, payload });
        return true;
      } catch (error) {
        if (error instanceof WorkflowNotFoundError) return false;
        throw error;
      }
    },
  };
}
