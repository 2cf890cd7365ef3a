import { createContext } from "react";
import type { Json } from "../../json";
import type { Problem } from "../model/problems";
import type { Schema } from "./schema";

export interface Form {
  /** Holds the `$defs`. */
  root: Schema;
  problems: Problem[];
  takesExpressions?: boolean;
  /** Other things refer to such a value, so it changes only once it is typed in full. */
  isName?: (path: string) => boolean;
}

export const FormContext = createContext<Form>({ root: {}, problems: [] });

export interface ValueProps {
  schema: Schema;
  /** As faults write it. */
  path: string;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
}

/** What ties a control to its label and its problems. */
export interface ControlAttributes {
  id: string;
  "aria-invalid"?: boolean;
  "aria-required"?: boolean;
  "aria-describedby"?: string;
}
