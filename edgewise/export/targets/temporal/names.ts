// The names by which exports, which are deployed apart, find each other.

import { defineSignal } from "@temporalio/workflow";
import type { Value } from "../edgewise/host.ts";

/** Both the task queue and the workflow type. What Temporal refuses or would show badly is escaped as in a URL. */
export function temporalName(workflow: string): string {
  return `edgewise:${workflow.replace(/[%/\s\p{Cc}]/gu, encodeURIComponent)}`;
}

export interface SentEvent {
  type: string;
  payload: Value;
}

export const eventSignal = defineSignal<[SentEvent]>("edgewise:event");
