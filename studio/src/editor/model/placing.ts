import { asPosition, layout, needsLayout } from "../../graph/layout";
import type { NodeType, Position, Workflow, WorkflowNode } from "../../types";
import { edgesOf, move } from "./edits";
import { handlesOf } from "./handles";

export type NodeTypes = Map<string, NodeType>;

/** These match `.editor-node` in the style sheet. */
export const CARD = { width: 184, headHeight: 56, handleHeight: 22 };
const GAP = 64;
const ROW_HEIGHT = 140;

/** Every node of a draft has one. */
export const positionOf = (node: WorkflowNode) => asPosition(node.position)!;

export function tidy(workflow: Workflow, types: NodeTypes): Workflow {
  const mostHandles = workflow.nodes.reduce((most, node) => Math.max(most, handlesOf(node, types.get(node.type)).length), 0);
  const size = { width: CARD.width, height: CARD.headHeight + CARD.handleHeight * mostHandles };
  return move(workflow, layout(workflow.nodes, edgesOf(workflow), size));
}

/** Nodes that have a position keep it, and the others go below them. */
export function withPositions(workflow: Workflow, types: NodeTypes): Workflow {
  const placed = workflow.nodes.filter((node) => asPosition(node.position));
  if (!placed.length || needsLayout(placed)) return tidy(workflow, types);
  const top = placed.reduce((lowest, node) => Math.max(lowest, positionOf(node).y), -Infinity) + ROW_HEIGHT;
  const others = layout(workflow.nodes.filter((node) => !asPosition(node.position)), edgesOf(workflow));
  return move(workflow, new Map([...others].map(([id, { x, y }]) => [id, { x, y: y + top }])));
}

/** A free spot to the right of `anchor`. */
export function spotAfter(workflow: Workflow, anchor: WorkflowNode | undefined): Position {
  if (!anchor) return { x: 0, y: 0 };
  const spot = { x: positionOf(anchor).x + CARD.width + GAP, y: positionOf(anchor).y };
  const isInTheWay = ({ x, y }: Position) => Math.abs(x - spot.x) < CARD.width && Math.abs(y - spot.y) < ROW_HEIGHT;
  while (workflow.nodes.map(positionOf).some(isInTheWay)) spot.y += ROW_HEIGHT;
  return spot;
}
