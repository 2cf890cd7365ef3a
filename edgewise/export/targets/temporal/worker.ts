import { fileURLToPath } from "node:url";
import type { WorkerOptions } from "@temporalio/worker";
import { definition } from "../definition.ts";
import { HEARTBEAT_MS, step } from "./activities.ts";
import { temporalName } from "./names.ts";

export const workerOptions = {
  taskQueue: temporalName(definition.name),
  workflowsPath: fileURLToPath(new URL("./workflows.ts", import.meta.url)),
  activities: { step },
  maxHeartbeatThrottleInterval: HEARTBEAT_MS,
  shutdownGraceTime: "20 seconds",
  // With these two, an unexpected error or an oversized payload ends the run. Else its task is retried without end.
  workflowFailureErrorTypes: { "*": ["Error"] },
  disablePayloadErrorLimit: true,
} satisfies WorkerOptions;
