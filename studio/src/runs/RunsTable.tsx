import { links } from "../routes";
import type { RunSummary } from "../types";
import { StatusBadge } from "../ui/StatusBadge";
import { DateTime, Elapsed } from "../ui/times";

export function RunsTable({ runs }: { runs: RunSummary[] }) {
  return (
    <table className="list-table">
      <thead>
        <tr>
          <th>Workflow</th>
          <th style={{ width: 136 }}>Status</th>
          <th style={{ width: "25%" }} className="wide-only">Run</th>
          <th style={{ width: 220 }} className="wide-only">Started</th>
          <th style={{ width: 120 }} className="wide-only numeric">Duration</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id}>
            <td>
              <a className="title" href={links.run(run.id)}>{run.workflow}</a> <span className="tag">v{run.version}</span>{" "}
              {run.parentId && <span className="tag">child</span>}
              {run.error && <p className="muted small truncate">{run.error.message}</p>}
              <p className="muted small narrow-only"><DateTime time={run.startedAt} /></p>
            </td>
            <td><StatusBadge status={run.status} /></td>
            <td className="wide-only mono truncate"><a href={links.run(run.id)} tabIndex={-1}>{run.id}</a></td>
            <td className="wide-only muted"><DateTime time={run.startedAt} /></td>
            <td className="wide-only muted numeric"><Elapsed span={run} /></td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
