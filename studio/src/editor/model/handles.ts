import { ARM_PER_EDGE, COMPENSATE, MAIN, THEN } from "../../graph/edges";
import { isObject } from "../../json";
import type { NodeType, WorkflowNode } from "../../types";

/** The types whose params name handles: one for each row of a list. */
const NAMED_IN_PARAMS = new Map([
  ["switch", { list: "cases", key: "handle", last: ["default"] }],
  ["branch", { list: "branches", key: "label", last: [] }],
]);

/** These do nothing that could be undone. */
const ONLY_WAIT = ["sleep", "sleep_until", "wait_for_event"];

export const onlyWaits = (node: WorkflowNode) => ONLY_WAIT.includes(node.type);

export function handleCaption(node: WorkflowNode, handle: string): string {
  return handle === MAIN && ARM_PER_EDGE.includes(node.type) ? "arms" : handle;
}

/** One for each row, and "" where a row has none yet. */
export function handlesInParams(node: WorkflowNode): string[] {
  const naming = NAMED_IN_PARAMS.get(node.type);
  const rows = naming && node.data?.[naming.list];
  if (!naming || !Array.isArray(rows)) return [];
  return rows.map((row) => (isObject(row) ? row[naming.key] : "")).map((name) => (typeof name === "string" ? name : ""));
}

export function namesAHandle(node: WorkflowNode, path: string): boolean {
  const naming = NAMED_IN_PARAMS.get(node.type);
  return !!naming && path.replace(/\d+/, "") === `data.${naming.list}[].${naming.key}`;
}

/** The handles that the node's values leave from. */
export function handlesOf(node: WorkflowNode, type: NodeType | undefined): string[] {
  const naming = NAMED_IN_PARAMS.get(node.type);
  const declared = type?.handles ?? [MAIN];
  const handles = naming
    ? [...handlesInParams(node), ...naming.last, ...declared.filter((handle) => handle !== MAIN)]
    : [...(ARM_PER_EDGE.includes(node.type) ? [MAIN] : []), ...declared];
  // A container's error leaves on `then`.
  if (node.config?.continueOnError && !handles.includes(THEN)) handles.push(MAIN);
  return [...new Set(handles)].filter(Boolean);
}

/** Whether an edge labelled `compensate` undoes the node. A handle of its own with that name stays a handle. */
export function takesCompensation(node: WorkflowNode, type: NodeType | undefined): boolean {
  return !onlyWaits(node) && !handlesOf(node, type).includes(COMPENSATE);
}
