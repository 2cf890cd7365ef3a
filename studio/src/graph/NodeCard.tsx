import { Handle, Position, type Node, type NodeProps } from "@xyflow/react";
import { createContext, memo, use } from "react";
import type { NodeSnapshot, WorkflowNode } from "../types";
import { Icon } from "../ui/Icon";
import { useReveal } from "./Camera";

export type CardNode = Node<{ node: WorkflowNode }, "card">;

/** What changes during a run comes this way, so that only the cards in view do any work. */
export const CardContext = createContext<{
  snapshots?: Record<string, NodeSnapshot>;
  selectedId: string | null;
  onSelect: (id: string) => void;
}>({ selectedId: null, onSelect: () => {} });

export const nameOf = (node: WorkflowNode) => node.name || node.id;

export function describeProgress({ done, total }: NonNullable<NodeSnapshot["progress"]>): string {
  return `${done.toLocaleString()} ${total === null ? "done" : `/ ${total.toLocaleString()}`}`;
}

export const NodeCard = memo(function NodeCard({ id, data: { node } }: NodeProps<CardNode>) {
  const { snapshots, selectedId, onSelect } = use(CardContext);
  const { status, progress, compensated, attempts = 0 } = snapshots?.[id] ?? {};
  const state = compensated ? "compensated" : status;
  const reveal = useReveal();
  return (
    <>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <button
        className="node-card"
        data-status={status}
        data-compensated={compensated}
        title={nameOf(node)}
        aria-label={status && `${nameOf(node)}: ${state}`}
        aria-pressed={id === selectedId}
        onClick={() => onSelect(id)}
        onFocus={(event) => event.target.matches(":focus-visible") && reveal(id)}
      >
        {status && <Icon name={status} />}
        <span className="grow">
          <strong className="truncate">{nameOf(node)}</strong>
          <span className="caption">
            <span className="truncate grow">{compensated ? state : node.type}</span>
            {progress ? describeProgress(progress) : attempts > 1 && `${attempts} tries`}
          </span>
        </span>
        {progress?.total ? <span className="fill" style={{ width: `${(100 * progress.done) / progress.total}%` }} /> : null}
      </button>
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </>
  );
});
