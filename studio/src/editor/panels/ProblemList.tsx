import { nameOf } from "../../graph/NodeCard";
import { useEditor } from "../context";
import { remove } from "../model/edits";
import type { Check } from "../model/problems";

const MOST_SHOWN = 100;
const CALM = { empty: "No nodes yet", checking: "Checking…", checked: "No problems", unreachable: "The server cannot check this now. Trying again…" };

export function ProblemList({ check: { problems, state }, onShow }: { check: Check; onShow: (nodeId?: string) => void }) {
  const { draft, workflow } = useEditor();
  const names = new Map(workflow.nodes.map((node) => [node.id, nameOf(node)]));
  return (
    <section className="editor-problems nokey" aria-label="Problems" data-state={problems.length ? "faulty" : state}>
      <p role="status">{problems.length ? `${problems.length} ${problems.length === 1 ? "problem" : "problems"}` : CALM[state]}</p>
      <ul>
        {problems.slice(0, MOST_SHOWN).map(({ nodeId, edge, message }, index) => (
          <li key={index}>
            <button className="ghost grow" onClick={() => onShow(nodeId)}>
              <strong>{nodeId ? (names.get(nodeId) ?? nodeId) : "Workflow"}</strong> {message}
            </button>
            {edge && <button onClick={() => draft.edit((now) => remove(now, [], [edge]))}>Remove edge</button>}
          </li>
        ))}
      </ul>
    </section>
  );
}
