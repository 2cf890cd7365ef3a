import { createContext, useContext } from "react";
import type { Workflow } from "../types";
import type { Draft } from "./model/draft";
import type { NodeTypes } from "./model/placing";
import type { Problem } from "./model/problems";

interface EditorParts {
  draft: Draft;
  workflow: Workflow;
  types: NodeTypes;
  problems: Problem[];
  /** Shows a node's details, or without an id the workflow's. */
  select: (nodeId?: string) => void;
}

export const EditorContext = createContext<EditorParts | null>(null);
export const useEditor = () => useContext(EditorContext)!;
