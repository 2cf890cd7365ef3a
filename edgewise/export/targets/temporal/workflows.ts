// What the worker bundles as workflow code.

import { defineSearchAttributeKey } from "@temporalio/common";
import { CancellationScope, CancelledFailure, workflowInfo } from "@temporalio/workflow";
import { definition } from "../definition.ts";
import { Canceled, Failure } from "../edgewise/errors.ts";
import type { Start, Value } from "../edgewise/host.ts";
import { execute } from "../edgewise/run.ts";
import { tickInput } from "../edgewise/ticks.ts";
import { workflow } from "../workflow.ts";
import { toTemporal } from "./failures.ts";
import { TemporalHost } from "./host.ts";
import { checkSize } from "./limits.ts";

const SCHEDULED_AT = defineSearchAttributeKey("TemporalScheduledStartTime", "DATETIME");

/** The default export runs a workflow of any type, so the type can be the workflow's own name. */
export default async function run(start?: Start): Promise<Value> {
  const tick = workflowInfo().typedSearchAttributes.get(SCHEDULED_AT);
  const input = tick ? tickInput(definition, start?.fired, tick.getTime()) : (start?.input ?? null);
  const canceled = CancellationScope.current().cancelRequested.catch(() => {});
  try {
    // Temporal would cancel everything at once, and with it what `finally` arms start.
    const output = await CancellationScope.nonCancellable(() =>
      execute(new TemporalHost(), workflow, { ...start, input }, canceled),
    );
    checkSize(output, "The run's output");
    return output;
  } catch (error) {
    if (error instanceof Canceled) throw new CancelledFailure("The run was canceled");
    throw error instanceof Failure ? toTemporal(error) : error;
  }
}
