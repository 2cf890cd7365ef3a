/** What an edge's label means. */
import type { WorkflowEdge } from "../types";

export const MAIN = "main";
/** What a container calls its main handle. */
export const THEN = "then";
/** Leads to the arm that undoes a node. */
export const COMPENSATE = "compensate";
/** In these types, each edge but `then` is an arm of its own. */
export const ARM_PER_EDGE = ["parallel", "race"];

export const handleOf = (edge: WorkflowEdge) => edge.label || MAIN;
