import { useId, useState } from "react";
import { api } from "../api";
import type { AfterCleanup, Snapshot, Workflow } from "../types";
import { ActionDialog } from "../ui/ActionDialog";
import { useJsonField } from "../ui/useJsonField";

type Props = { run: Snapshot; onClose: () => void };

export function CancelDialog({ run, onClose }: Props) {
  const [force, setForce] = useState(false);
  return (
    <ActionDialog title="Cancel this run?" submitLabel="Cancel run" action={() => api.cancel(run.id, force)} onClose={onClose}>
      <p className="muted">Running nodes, waits and awaited child runs stop, but shielded nodes finish. Compensations then undo what was done. The run can be resumed later.</p>
      <label className="option">
        <input type="checkbox" checked={force} onChange={(event) => setForce(event.target.checked)} />
        <span>Force it: stop shielded nodes too, and skip compensations and <code>finally</code> arms</span>
      </label>
    </ActionDialog>
  );
}

const AFTER_CLEANUP: [AfterCleanup, string, string][] = [
  ["restart", "Restart", "Run the whole try_catch again, under new idempotency keys. Choose this if the cleanup undid earlier work, as a refund does."],
  ["continue", "Continue", "Go on from the node that failed. Choose this if the earlier work still stands."],
];

export function ResumeDialog({ run, onClose, refresh }: Props & { refresh: () => Promise<unknown> }) {
  // Neither is safe for every workflow, so neither is chosen beforehand.
  const [choice, setChoice] = useState<AfterCleanup>();
  return (
    <ActionDialog title="How should this run resume?" submitLabel="Resume run" action={() => api.resume(run.id, choice).then(() => refresh())} onClose={onClose}>
      <p className="muted">A <code>catch</code> or <code>finally</code> arm has run, and Edgewise cannot know what it undid.</p>
      {AFTER_CLEANUP.map(([value, title, meaning]) => (
        <label key={value} className="option">
          <input type="radio" name="afterCleanup" required checked={choice === value} onChange={() => setChoice(value)} />
          <span><strong>{title}.</strong> {meaning}</span>
        </label>
      ))}
    </ActionDialog>
  );
}

/** Those that are awaited now come first. One that holds an expression is known only while it is awaited. */
function eventTypesOf(workflow: Workflow, run: Snapshot): string[] {
  const waits = workflow.nodes.filter((node) => node.type === "wait_for_event");
  const current = Object.values(run.nodes).map((node) => node.eventType);
  const types = new Set([...current, ...waits.map((node) => node.data?.eventType)]);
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
