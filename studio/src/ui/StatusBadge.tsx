import type { NodeStatus, RunStatus } from "../types";
import { Icon } from "./Icon";

export function StatusBadge({ status }: { status: RunStatus | NodeStatus }) {
  return (
    <span className="status-badge" data-status={status}>
      <Icon name={status} />
      {status}
    </span>
  );
}
