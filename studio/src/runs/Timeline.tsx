import { useMemo } from "react";
import { nameOf } from "../graph/NodeCard";
import { extentOf, formatDuration, useNow } from "../time";
import type { Snapshot, Workflow } from "../types";
import { Icon } from "../ui/Icon";
import { VirtualList } from "../ui/VirtualList";
import { hasEnded } from "./status";

export interface TimelineProps {
  run: Snapshot;
  workflow: Workflow;
  selectedId: string | null;
  onSelect: (id: string | null) => void;
}

/** In the order that they started, and then those that did not. */
function rowsOf(workflow: Workflow, snapshots: Snapshot["nodes"]) {
  const rows = workflow.nodes.map((node) => {
    const snapshot = snapshots[node.id]!;
    return { node, snapshot, order: snapshot.startedAt ? Date.parse(snapshot.startedAt) : Number.MAX_VALUE };
  });
  return rows.sort((a, b) => a.order - b.order);
}

export function Timeline({ run, workflow, selectedId, onSelect }: TimelineProps) {
  const rows = useMemo(() => rowsOf(workflow, run.nodes), [workflow, run.nodes]);
  const now = useNow(!hasEnded(run.status));
  const whole = extentOf(run, now) ?? { start: now, end: now };
  const share = (ms: number) => `${Math.min(100, Math.max(0, (100 * ms) / Math.max(1, whole.end - whole.start)))}%`;

  function row({ node, snapshot }: (typeof rows)[number]) {
    const extent = extentOf(snapshot, whole.end);
    return (
      <button className="activity-row timeline-row" data-status={snapshot.status} aria-pressed={node.id === selectedId} onClick={() => onSelect(node.id)}>
        <Icon name={snapshot.status} />
        <span className="truncate">{nameOf(node)}</span>
        <span className="track">{extent && <span style={{ left: share(extent.start - whole.start), width: share(extent.end - extent.start) }} />}</span>
        <span className="muted small">{extent ? formatDuration(extent.end - extent.start) : snapshot.status}</span>
        {extent && <span className="visually-hidden">{snapshot.status}</span>}
      </button>
    );
  }

  return <VirtualList label="Timeline" items={rows} row={row} />;
}
