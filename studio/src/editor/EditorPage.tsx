import "./editor.css";
import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { useMemo, useState } from "react";
import { api } from "../api";
import type { NodeType, Workflow } from "../types";
import { Unloaded } from "../ui/states";
import { useTitle } from "../ui/useTitle";
import { Editor } from "./Editor";
import { draftLeftOpen } from "./leaving";
import { createDraft, type Draft } from "./model/draft";
import { type NodeTypes, withPositions } from "./model/placing";

/** `metadata` is what marks it as IR. */
const BLANK: Workflow = { kind: "workflow", metadata: {}, nodes: [], edges: [] };

/** Without a `name`, a new workflow. */
export default function EditorPage({ name }: { name?: string }) {
  useTitle(name ? `Edit ${name}` : "New workflow");
  const [leftOpen] = useState(() => draftLeftOpen(name));
  const needsLoading = !!name && !leftOpen;
  const nodeTypes = useQuery({ queryKey: ["node-types"], queryFn: api.nodeTypes });
  const stored = useQuery({ queryKey: ["editing", name], queryFn: () => api.workflow(name!), enabled: needsLoading, staleTime: Infinity });
  if (!nodeTypes.data) return <Unloaded query={nodeTypes} />;
  if (needsLoading && !stored.data) return <Unloaded query={stored} />;
  return <LoadedEditor nodeTypes={nodeTypes.data} open={(types) => leftOpen ?? draftOf(stored.data, types)} />;
}

function draftOf(stored: Workflow | undefined, types: NodeTypes): Draft {
  if (!stored) return createDraft(BLANK);
  return createDraft(withPositions(stored, types), { name: stored.metadata!.name!, version: stored.metadata!.version! });
}

function LoadedEditor({ nodeTypes, open }: { nodeTypes: NodeType[]; open: (types: NodeTypes) => Draft }) {
  const types = useMemo(() => new Map(nodeTypes.map((each) => [each.type, each])), [nodeTypes]);
  const [draft] = useState(() => open(types));
  return (
    <ReactFlowProvider>
      <Editor draft={draft} types={types} />
    </ReactFlowProvider>
  );
}
