import { useState } from "react";
import { useWorkflows } from "../queries";
import { links } from "../routes";
import type { WorkflowSummary } from "../types";
import { Empty, Unloaded } from "../ui/states";
import { DateTime } from "../ui/times";
import { useTitle } from "../ui/useTitle";
import { StartDialog } from "./dialogs";
import { Triggers } from "./Triggers";

export function WorkflowsPage() {
  useTitle("Workflows");
  const workflows = useWorkflows();
  const [starting, setStarting] = useState<string | null>(null);
  return (
    <div className="list-page stack">
      <header className="row">
        <h1 className="grow">Workflows</h1>
        <a className="button primary" href={links.newWorkflow()}>New workflow</a>
      </header>
      <div className="panel">
        {workflows.data ? <WorkflowsTable workflows={workflows.data} onStart={setStarting} /> : <Unloaded query={workflows} />}
      </div>
      {starting && <StartDialog name={starting} onClose={() => setStarting(null)} />}
    </div>
  );
}

function WorkflowsTable({ workflows, onStart }: { workflows: WorkflowSummary[]; onStart: (name: string) => void }) {
  if (!workflows.length) {
    return (
      <Empty title="No workflows yet">
        <p><a href={links.newWorkflow()}>Draw or import one</a>, or save a file with <code>edgewise workflows save</code>.</p>
      </Empty>
    );
  }
  return (
    <table className="list-table">
      <thead>
        <tr>
          <th>Name</th>
          <th style={{ width: "28%" }} className="wide-only">Trigger</th>
          <th style={{ width: 220 }} className="wide-only">Saved</th>
          <th style={{ width: 84 }}><span className="visually-hidden">Actions</span></th>
        </tr>
      </thead>
      <tbody>
        {workflows.map((workflow) => (
          <tr key={workflow.name}>
            <td>
              <a className="title" href={links.workflow(workflow.name)}>{workflow.name}</a> <span className="tag">v{workflow.version}</span>{" "}
              {workflow.kind === "script" && <span className="tag">script</span>}
              <p className="muted small truncate">{workflow.description}</p>
              <div className="narrow-only"><Triggers workflow={workflow} /></div>
            </td>
            <td className="wide-only"><Triggers workflow={workflow} /></td>
            <td className="wide-only muted"><DateTime time={workflow.updatedAt} /></td>
            <td className="numeric"><button aria-label={`Run ${workflow.name}`} onClick={() => onStart(workflow.name)}>Run</button></td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
