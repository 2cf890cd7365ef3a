import { useEffect, useState } from "react";
import { api } from "../../api";
import type { Fault, Workflow, WorkflowEdge } from "../../types";
import { edgesOf } from "./edits";

const PAUSE_MS = 300;
const RETRY_MS = 3000;

/** A fault, tied to its node or edge, since the indexes in its path go stale with the next edit. */
export interface Problem {
  message: string;
  nodeId?: string;
  edge?: WorkflowEdge;
  /** From its node, as in `data.url`, or else from the workflow. */
  path: string;
}

function locate({ message, nodeId, path }: Fault, workflow: Workflow): Problem {
  const [, list, index, rest = ""] = /^(nodes|edges)\[(\d+)\]\.?(.*)/s.exec(path) ?? [];
  const edge = list === "edges" ? edgesOf(workflow)[Number(index)] : undefined;
  if (edge) return { message, edge, path, nodeId: workflow.nodes.find((node) => node.id === edge.source)?.id };
  // It is shown on its node, where these openings only take room.
  const brief = message.replace(`node '${nodeId}': `, "").replace(/^params\./, "");
  return { message: brief, nodeId: nodeId ?? undefined, path: list ? rest : path };
}

export interface Check {
  problems: Problem[];
  state: "empty" | "checking" | "checked" | "unreachable";
}

/** Validates whenever editing pauses. The last problems stay in view until the next answer. */
export function useCheck(workflow: Workflow): Check {
  const [last, setLast] = useState<Check & { of?: Workflow }>({ problems: [], state: "checking" });
  useEffect(() => {
    if (!workflow.nodes.length) return;
    let isCurrent = true;
    let timer = setTimeout(check, PAUSE_MS);
    async function check() {
      const verdict = await api.validate(workflow).catch(() => null);
      if (!isCurrent) return;
      const problems = verdict?.errors.map((fault) => locate(fault, workflow)) ?? [];
      setLast({ of: workflow, problems, state: verdict ? "checked" : "unreachable" });
      if (!verdict) timer = setTimeout(check, RETRY_MS);
    }
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [workflow]);
  if (!workflow.nodes.length) return { problems: [], state: "empty" };
  return { problems: last.problems, state: last.of === workflow ? last.state : "checking" };
}
