import { api } from "../../api";
import { stringify } from "../../json";
import type { Workflow } from "../../types";

/** The server reads it, so it takes what the CLI takes. Faults in the graph are left for the editor to show. */
export async function readWorkflow(file: File): Promise<Workflow> {
  const workflow = await api.convert(file);
  const ids = new Set<string>();
  for (const { id } of workflow.nodes) {
    if (ids.has(id)) throw new Error(`Two nodes have the id “${id}”, so its edges cannot be drawn.`);
    ids.add(id);
  }
  return workflow;
}

export function download(workflow: Workflow): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([stringify(workflow, 2), "\n"], { type: "application/json" }));
  link.download = `${workflow.metadata?.name ?? "workflow"}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}
