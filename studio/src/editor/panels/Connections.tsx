import { useState } from "react";
import { COMPENSATE, handleOf } from "../../graph/edges";
import { nameOf } from "../../graph/NodeCard";
import type { WorkflowEdge, WorkflowNode } from "../../types";
import { useEditor } from "../context";
import { connect, edgesOf, remove } from "../model/edits";
import { handleCaption, handlesOf, takesCompensation } from "../model/handles";

/** A node's edges, for those who do not drag. */
export function Connections({ node }: { node: WorkflowNode }) {
  const { draft, workflow, types } = useEditor();
  const [chosen, setChosen] = useState({ handle: "", target: "" });
  const handles = handlesOf(node, types.get(node.type));
  if (takesCompensation(node, types.get(node.type))) handles.push(COMPENSATE);
  const others = new Map(workflow.nodes.filter(({ id }) => id !== node.id).map((other) => [other.id, nameOf(other)]));
  const handle = handles.includes(chosen.handle) ? chosen.handle : handles[0];
  const target = others.has(chosen.target) ? chosen.target : "";
  const edges = edgesOf(workflow).filter((edge) => edge.source === node.id || edge.target === node.id);

  function describe(edge: WorkflowEdge): string {
    if (edge.source !== node.id) return `from ${others.get(edge.source) ?? edge.source}`;
    return `${handleCaption(node, handleOf(edge))} → ${others.get(edge.target) ?? edge.target}`;
  }

  return (
    <>
      {edges.length > 0 && (
        <ul className="editor-edges">
          {edges.map((edge, index) => (
            <li key={index}>
              <span className="truncate grow">{describe(edge)}</span>
              <button className="ghost" aria-label={`Disconnect ${describe(edge)}`} onClick={() => draft.edit((now) => remove(now, [], [edge]))}>
                ×
              </button>
            </li>
          ))}
        </ul>
      )}
      <div className="editor-connect">
        <select aria-label="From handle" value={handle} onChange={(event) => setChosen({ ...chosen, handle: event.target.value })}>
          {handles.map((each) => (
            <option key={each} value={each}>
              {handleCaption(node, each)}
            </option>
          ))}
        </select>
        <select aria-label="To node" value={target} onChange={(event) => setChosen({ ...chosen, target: event.target.value })}>
          <option value="">To node…</option>
          {[...others].map(([id, name]) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
        <button disabled={!handle || !target} onClick={() => draft.edit((now) => connect(now, node.id, handle!, target))}>
          Connect
        </button>
      </div>
    </>
  );
}
