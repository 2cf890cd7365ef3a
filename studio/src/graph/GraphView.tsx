import "./graph.css";
import { Background, Controls, Position, ReactFlow, type Edge } from "@xyflow/react";
import { useMemo } from "react";
import { useColorMode } from "../theme";
import type { NodeSnapshot, Workflow } from "../types";
import { Camera } from "./Camera";
import { NODE_SIZE, positionsOf } from "./layout";
import { CardContext, NodeCard, type CardNode } from "./NodeCard";

export type EdgeState = "pending" | "active" | "inactive";

interface Props {
  workflow: Workflow;
  /** With `edgeStates`, in the order of the edges, this shows a run. */
  snapshots?: Record<string, NodeSnapshot>;
  edgeStates?: EdgeState[];
  selectedId: string | null;
  onSelect: (id: string | null) => void;
}

const NODE_TYPES = { card: NodeCard };
/** Past this, nodes out of view are not rendered, and so Tab does not reach them. */
const MANY_NODES = 100;
/** With sizes and handles given, a node need not be rendered to be measured. */
const HANDLES: CardNode["handles"] = [
  { type: "target", position: Position.Left, x: 0, y: NODE_SIZE.height / 2, width: 1, height: 1 },
  { type: "source", position: Position.Right, x: NODE_SIZE.width, y: NODE_SIZE.height / 2, width: 1, height: 1 },
];

function cardsOf({ nodes, edges = [] }: Workflow): CardNode[] {
  const positions = positionsOf(nodes, edges);
  return nodes.map((node) => ({ id: node.id, type: "card", data: { node }, position: positions.get(node.id)!, ...NODE_SIZE, measured: NODE_SIZE, handles: HANDLES }));
}

function linesOf({ edges = [] }: Workflow, states?: EdgeState[]): Edge[] {
  return edges.map(({ source, target, label }, index) => ({
    id: String(index),
    source,
    target,
    label: label === "main" ? undefined : label,
    className: states && `is-${states[index]}`,
    ariaLabel: `${source} to ${target}${states ? `: ${states[index]}` : ""}`,
    interactionWidth: 0,
  }));
}

/** A graph to look at. */
export function GraphView({ workflow, snapshots, edgeStates, selectedId, onSelect }: Props) {
  const nodes = useMemo(() => cardsOf(workflow), [workflow]);
  const edges = useMemo(() => linesOf(workflow, edgeStates), [workflow, edgeStates]);
  const cards = useMemo(() => ({ snapshots, selectedId, onSelect }), [snapshots, selectedId, onSelect]);
  const isLarge = nodes.length > MANY_NODES;
  return (
    <section className="graph-view" data-large={isLarge} aria-label="Graph">
      <CardContext value={cards}>
        <ReactFlow
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          colorMode={useColorMode()}
          minZoom={0.15}
          onlyRenderVisibleElements={isLarge}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          elementsSelectable={false}
          deleteKeyCode={null}
          panActivationKeyCode={null}
          onPaneClick={() => onSelect(null)}
        >
          <Background gap={20} />
          <Controls showInteractive={false} orientation="horizontal" fitViewOptions={{ maxZoom: 1 }} />
          <Camera nodes={nodes} selectedId={selectedId} />
        </ReactFlow>
      </CardContext>
    </section>
  );
}
