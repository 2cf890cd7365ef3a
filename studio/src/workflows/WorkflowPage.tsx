import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api";
import { GraphView } from "../graph/GraphView";
import { NodePanel } from "../graph/NodePanel";
import { links } from "../routes";
import { Facts } from "../ui/Facts";
import { Unloaded } from "../ui/states";
import { useTitle } from "../ui/useTitle";
import { DeleteDialog, StartDialog } from "./dialogs";
import { WorkflowDetails } from "./WorkflowDetails";

/** Without a `version`, the latest. */
export function WorkflowPage({ name, version }: { name: string; version?: number }) {
  useTitle(name);
  const [selectedId, select] = useState<string | null>(null);
  const [dialog, setDialog] = useState<"start" | "delete" | null>(null);
  const query = useQuery({ queryKey: ["workflow", name, version], queryFn: () => api.workflow(name, version), placeholderData: (shown) => shown });
  const workflow = query.data;
  if (!workflow) return <Unloaded query={query} />;
  const selected = workflow.nodes.find((node) => node.id === selectedId);
  const shownVersion = workflow.metadata?.version;
  const close = () => setDialog(null);

  return (
    <div className="graph-page">
      <header className="row">
        <div className="row heading">
          <h1>{name}</h1>
          <span className="tag">v{shownVersion}</span>
          <a href={links.runs({ workflow: name })}>See its runs</a>
        </div>
        <div className="row">
          <button className="danger" onClick={() => setDialog("delete")}>Delete</button>
          <a className="button" href={links.edit(name)}>Edit</a>
          <button className="primary" onClick={() => setDialog("start")}>Run</button>
        </div>
      </header>
      <div className="stage">
        <GraphView key={shownVersion} workflow={workflow} selectedId={selectedId} onSelect={select} />
      </div>
      {selected ? (
        <NodePanel key={selected.id} node={selected} onClose={() => select(null)}>
          <Facts facts={{ Id: <code>{selected.id}</code>, Type: <code>{selected.type}</code> }} />
        </NodePanel>
      ) : (
        <WorkflowDetails name={name} workflow={workflow} />
      )}
      {dialog === "start" && <StartDialog name={name} onClose={close} />}
      {dialog === "delete" && <DeleteDialog name={name} onClose={close} />}
    </div>
  );
}
