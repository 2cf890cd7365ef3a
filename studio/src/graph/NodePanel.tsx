import type { ReactNode } from "react";
import type { WorkflowNode } from "../types";
import { Icon } from "../ui/Icon";
import { JsonBlock } from "../ui/TextBlock";
import { nameOf } from "./NodeCard";

const TOP_BAR_HEIGHT = 48;

/** On a phone the page scrolls, and the panel may open above what is in view. */
function showTop(panel: HTMLElement | null) {
  if (panel && panel.getBoundingClientRect().top < TOP_BAR_HEIGHT) panel.scrollIntoView();
}

/** The selected node: what the page knows of it, and then how it is defined. */
export function NodePanel({ node, onClose, children }: { node: WorkflowNode; onClose: () => void; children: ReactNode }) {
  return (
    <aside ref={showTop} className="stack" aria-label="Node details" onKeyDown={(event) => event.key === "Escape" && onClose()}>
      <header className="row">
        <h2 className="grow">{nameOf(node)}</h2>
        <button className="ghost icon" aria-label="Close details" onClick={onClose}><Icon name="close" /></button>
      </header>
      {children}
      {Object.keys(node.data ?? {}).length > 0 && <JsonBlock title="Params" value={node.data} />}
      {node.config && <JsonBlock title="Settings" value={node.config} />}
    </aside>
  );
}
