import type { NodeSnapshot, NodeStatus, RunStatus } from "../types";

export const hasEnded = (status: RunStatus | NodeStatus) => ["succeeded", "failed", "canceled", "skipped"].includes(status);

/** A failed node has one if it has `continueOnError`. */
export const hasOutput = (node: NodeSnapshot) => node.status === "succeeded" || (node.status === "failed" && node.output !== null);
