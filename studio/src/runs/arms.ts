/** Which arms of which containers each node is in. A compensation counts as an arm of the node that it undoes. */
import { handlesInParams } from "../editor/model/handles";
import { ARM_PER_EDGE, COMPENSATE, handleOf, THEN } from "../graph/edges";
import type { Workflow, WorkflowEdge } from "../types";

export interface Arm {
  container: string;
  containerType: string;
  label: string;
  firstNode: string;
  isCompensation: boolean;
}

const CONTAINERS = [...ARM_PER_EDGE, "branch", "try_catch", "loop"];

export function structureOf({ nodes, edges = [] }: Workflow) {
  // A case or a branch may be named "compensate", and is then an ordinary handle.
  const namesakes = new Set(nodes.filter((node) => handlesInParams(node).includes(COMPENSATE)).map(({ id }) => id));
  const vertices = new Map(nodes.map(({ id, type }) => [id, { type, incoming: [] as WorkflowEdge[], outgoing: [] as WorkflowEdge[] }]));
  const vertex = (id: string) => vertices.get(id)!;
  const isContainer = (id: string) => CONTAINERS.includes(vertex(id).type);

  const armEntered = new Map<WorkflowEdge, Arm>();
  for (const edge of edges) {
    const { type, outgoing } = vertex(edge.source);
    const label = handleOf(edge);
    const isCompensation = label === COMPENSATE && !namesakes.has(edge.source);
    if (isCompensation || (isContainer(edge.source) && label !== THEN)) {
      const standsAlone = ARM_PER_EDGE.includes(type) && !isCompensation;
      const twin = standsAlone ? undefined : outgoing.find((other) => handleOf(other) === label);
      armEntered.set(edge, twin ? armEntered.get(twin)! : { container: edge.source, containerType: type, label, firstNode: edge.target, isCompensation });
    }
    outgoing.push(edge);
    vertex(edge.target).incoming.push(edge);
  }

  // A node is in the arms that all of its incoming edges start in, so sources go first.
  const armsAround = new Map<string, Arm[]>();
  const armsAtStart = (edge: WorkflowEdge) => armsAround.get(edge.source)!.concat(armEntered.get(edge) ?? []);
  const unplaced = new Map(nodes.map(({ id }) => [id, vertex(id).incoming.length]));
  const ready = nodes.map(({ id }) => id).filter((id) => !unplaced.get(id));
  for (const id of ready) {
    const [first = [], ...others] = vertex(id).incoming.map(armsAtStart);
    armsAround.set(id, first.filter((arm) => others.every((arms) => arms.includes(arm))));
    for (const { target } of vertex(id).outgoing) {
      unplaced.set(target, unplaced.get(target)! - 1);
      if (!unplaced.get(target)) ready.push(target);
    }
  }

  return {
    vertex,
    isContainer,
    armEntered: (edge: WorkflowEdge) => armEntered.get(edge),
    armsAround: (id: string) => armsAround.get(id)!,
    armsLeft: (edge: WorkflowEdge) => armsAtStart(edge).filter((arm) => !armsAround.get(edge.target)!.includes(arm)),
  };
}

export type Structure = ReturnType<typeof structureOf>;
