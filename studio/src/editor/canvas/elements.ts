/** The IR as the canvas draws it. Nothing flows back from these, so the canvas's own keys stay out of the IR. */
import type { Dimensions, Edge } from "@xyflow/react";
import { COMPENSATE, handleOf } from "../../graph/edges";
import { nameOf } from "../../graph/NodeCard";
import type { Workflow, WorkflowEdge } from "../../types";
import { edgesOf } from "../model/edits";
import { handlesOf, takesCompensation } from "../model/handles";
import { type NodeTypes, positionOf } from "../model/placing";
import type { Problem } from "../model/problems";
import { type CardNode, portOf } from "./NodeCard";

export type Wire = Edge<{ edge: WorkflowEdge }>;

const keys = new WeakMap<WorkflowEdge, string>();
let keysMade = 0;

/** An edge need not have an id, and its index changes. */
function keyOf(edge: WorkflowEdge): string {
  if (!keys.has(edge)) keys.set(edge, `edge-${keysMade++}`);
  return keys.get(edge)!;
}

const drawn = new WeakMap<object, { looks: string; element: unknown }>();

/** The canvas redraws whatever is a new object, so a part of the IR that looks as it did keeps its element. */
function reuse<Element>(part: object, looks: unknown[], element: Element): Element {
  const now = { looks: JSON.stringify(looks), element };
  if (drawn.get(part)?.looks !== now.looks) drawn.set(part, now);
  return drawn.get(part)!.element as Element;
}

function groupBy<T>(items: T[], groupOf: (item: T) => string | undefined): Map<string | undefined, T[]> {
  const groups = new Map<string | undefined, T[]>(items.map((item) => [groupOf(item), []]));
  for (const item of items) groups.get(groupOf(item))!.push(item);
  return groups;
}

export function cardsOf(workflow: Workflow, types: NodeTypes, problems: Problem[], selected: Set<string>, sizes: Map<string, Dimensions>): CardNode[] {
  const outgoing = groupBy(edgesOf(workflow), (edge) => edge.source);
  const problemsByNode = groupBy(problems, (problem) => problem.nodeId);
  return workflow.nodes.map((node) => {
    // An edge on a handle that the node does not have is still drawn, so that it can be seen and removed.
    const handles = [...new Set([...handlesOf(node, types.get(node.type)), ...(outgoing.get(node.id) ?? []).map(handleOf)])];
    const offersCompensation = takesCompensation(node, types.get(node.type)) && !handles.includes(COMPENSATE);
    const messages = (problemsByNode.get(node.id) ?? []).map((problem) => problem.message);
    return reuse<CardNode>(node, [handles, messages, sizes.get(node.id), selected.has(node.id)], {
      id: node.id,
      type: "card",
      position: positionOf(node),
      measured: sizes.get(node.id),
      selected: selected.has(node.id),
      ariaLabel: [nameOf(node), node.type, ...messages].join(", "),
      data: { node, handles, offersCompensation, messages },
    });
  });
}

export function wiresOf(workflow: Workflow, problems: Problem[], selected: Set<string>): Wire[] {
  const ids = new Set(workflow.nodes.map((node) => node.id));
  const faulty = new Set(problems.map((problem) => problem.edge));
  return edgesOf(workflow)
    .filter((edge) => ids.has(edge.source) && ids.has(edge.target))
    .map((edge) => reuse<Wire>(edge, [selected.has(keyOf(edge)), faulty.has(edge)], {
      id: keyOf(edge),
      source: edge.source,
      target: edge.target,
      sourceHandle: portOf(handleOf(edge)),
      selected: selected.has(keyOf(edge)),
      className: faulty.has(edge) ? "editor-faulty-edge" : undefined,
      data: { edge },
    }));
}
