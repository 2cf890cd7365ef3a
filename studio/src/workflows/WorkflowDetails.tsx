import "./workflows.css";
import { useQuery } from "@tanstack/react-query";
import { api } from "../api";
import { useWorkflows } from "../queries";
import { links } from "../routes";
import type { Workflow } from "../types";
import { Unloaded } from "../ui/states";
import { DateTime } from "../ui/times";
import { Triggers } from "./Triggers";

export function WorkflowDetails({ name, workflow: { metadata } }: { name: string; workflow: Workflow }) {
  const latest = useWorkflows().data?.find((each) => each.name === name);
  const versions = useQuery({ queryKey: ["versions", name], queryFn: () => api.versions(name) });
  return (
    <aside className="stack workflow-details" aria-label="Workflow details">
      {latest && latest.version !== metadata?.version && (
        <p className="notice">This is an earlier version. Run, Edit and the triggers use <a href={links.workflow(name, latest.version)}>the latest</a>.</p>
      )}
      {metadata?.description && <p>{metadata.description}</p>}
      {latest && (
        <section>
          <h3>Triggers</h3>
          <Triggers workflow={latest} />
        </section>
      )}
      <nav aria-label="Versions">
        <h3>Versions</h3>
        {versions.data?.map(({ version, savedAt }) => (
          <a key={version} href={links.workflow(name, version)} aria-current={version === metadata?.version}>
            v{version} <span className="muted small"><DateTime time={savedAt} /></span>
          </a>
        )) ?? <Unloaded query={versions} />}
      </nav>
    </aside>
  );
}
