import { useId, useState } from "react";
import { api } from "../api";
import type { Snapshot, Workflow } from "../types";
import { ActionDialog } from "../ui/ActionDialog";
import { useJsonField } from "../ui/useJsonField";

type Props = { run: Snapshot; onClose: () => void };

export function CancelDialog({ run, onClose }: Props) {
  const [force, setForce] = useState(false);
  return (
    <ActionDialog title="Cancel this run?" submitLabel="Cancel run" action={() => api.cancel(run.id, force)} onClose={onClose}>
      <p className="muted">Running nodes, waits and awaited child runs stop. The run can be resumed later.</p>
      <label className="row">
        <input type="checkbox" checked={force} onChange={(event) => setForce(event.target.checked)} />
        <span>Skip its <code>finally</code> arms</span>
      </label>
    </ActionDialog>
  );
}

/** Those that are awaited now come first. One that holds an expression is not known here. */
function eventTypesOf(workflow: Workflow, run: Snapshot): string[] {
  const waits = workflow.nodes.filter((node) => node.type === "wait_for_event");
  const current = waits.filter((node) => run.nodes[node.id]?.status === "waiting");
  const types = new Set([...current, ...waits].map((node) => node.data?.eventType));
  return [...types].filter((type): type is string => typeof type === "string" && !type.includes("{{"));
}

export function SendEventDialog({ run, workflow, onClose }: Props & { workflow: Workflow }) {
  const knownTypes = eventTypesOf(workflow, run);
  const [type, setType] = useState(knownTypes[0] ?? "");
  const payload = useJsonField("Payload");
  const listId = useId();
  return (
    <ActionDialog title="Send an event to this run" submitLabel="Send" action={() => api.signal(run.id, type, payload.read())} onClose={onClose}>
      <label className="field">
        <span>Event type</span>
        <input required list={listId} value={type} onChange={(event) => setType(event.target.value)} />
      </label>
      <datalist id={listId}>{knownTypes.map((known) => <option key={known} value={known} />)}</datalist>
      {payload.field}
    </ActionDialog>
  );
}
