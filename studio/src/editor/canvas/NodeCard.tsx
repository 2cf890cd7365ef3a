import { Handle, type Node, type NodeProps, Position, useUpdateNodeInternals } from "@xyflow/react";
import { memo, useEffect, useRef } from "react";
import { COMPENSATE, MAIN } from "../../graph/edges";
import { nameOf } from "../../graph/NodeCard";
import type { WorkflowNode } from "../../types";
import { handleCaption } from "../model/handles";
import { TypeBadge } from "../TypeBadge";

export type CardNode = Node<{ node: WorkflowNode; handles: string[]; offersCompensation: boolean; messages: string[] }, "card">;

/** The canvas finds handles with selectors, which a quote in a user's label would break. */
export const portOf = encodeURIComponent;
export const handleAt = decodeURIComponent;

function Card({ id, data: { node, handles, offersCompensation, messages } }: NodeProps<CardNode>) {
  const isPlain = handles.length === 1 && handleCaption(node, handles[0]!) === MAIN;
  const port = (handle: string) => <Handle type="source" position={Position.Right} id={portOf(handle)} />;
  useRemeasuring(id, handles.join("\n"));
  return (
    <div className="editor-node" data-faulty={messages.length > 0}>
      <div className="editor-node-head">
        <Handle type="target" position={Position.Left} />
        <TypeBadge type={node.type} />
        <div className="grow">
          <div className="truncate editor-node-name">{nameOf(node)}</div>
          <div className="truncate muted small">{node.type}</div>
        </div>
        {isPlain && port(MAIN)}
      </div>
      {!isPlain &&
        handles.map((handle) => (
          <div key={handle} className="editor-node-handle">
            <span className="truncate">{handleCaption(node, handle)}</span>
            {port(handle)}
          </div>
        ))}
      {offersCompensation && (
        <Handle type="source" position={Position.Bottom} id={COMPENSATE} className="editor-compensate" title="Drag to the node that undoes this one" />
      )}
      {messages.length > 0 && (
        <div className="editor-node-problem" title={messages.join("\n")}>
          <span>{messages.length > 1 ? `${messages.length} problems: ${messages[0]}` : messages[0]}</span>
        </div>
      )}
    </div>
  );
}

/** The canvas notices a new size by itself, but not a handle that is renamed or moved. */
function useRemeasuring(id: string, handles: string): void {
  const remeasure = useUpdateNodeInternals();
  const measured = useRef(handles);
  useEffect(() => {
    if (measured.current !== handles) remeasure(id);
    measured.current = handles;
  }, [id, handles, remeasure]);
}

export const NodeCard = memo(Card);
