import { createStore } from "../../store";
import type { Workflow } from "../../types";

const UNDO_LIMIT = 200;

interface DraftState {
  workflow: Workflow;
  past: Workflow[];
  future: Workflow[];
  /** What was opened or last saved. */
  clean: Workflow;
  /** Where the server has `clean`, unless it is new. */
  stored?: { name: string; version: number };
}

export type Draft = ReturnType<typeof createDraft>;

/** The workflow being edited, and its history. */
export function createDraft(opened: Workflow, stored?: DraftState["stored"]) {
  const store = createStore<DraftState>({ workflow: opened, past: [], future: [], clean: opened, stored });
  const update = (changes: Partial<DraftState>) => store.set({ ...store.get(), ...changes });
  let openGesture: string | undefined;
  const endGesture = () => void (openGesture = undefined);

  return {
    get: store.get,
    useValue: store.useValue,
    endGesture,
    isDirty: () => store.get().workflow !== store.get().clean,

    /** The edits of one gesture, such as a drag or typing in a field, are undone together. */
    edit(change: (workflow: Workflow) => Workflow, gesture?: string) {
      const { workflow, past } = store.get();
      const changed = change(workflow);
      if (changed === workflow) return;
      const continues = gesture !== undefined && gesture === openGesture;
      openGesture = gesture;
      update({ workflow: changed, past: continues ? past : [...past, workflow].slice(-UNDO_LIMIT), future: [] });
    },

    undo() {
      const { workflow, past, future } = store.get();
      endGesture();
      if (past.length) update({ workflow: past.at(-1)!, past: past.slice(0, -1), future: [workflow, ...future] });
    },

    redo() {
      const { workflow, past, future } = store.get();
      endGesture();
      if (future.length) update({ workflow: future[0]!, past: [...past, workflow], future: future.slice(1) });
    },

    markSaved(clean: Workflow, { name, version }: { name: string; version: number }) {
      endGesture();
      update({ clean, stored: { name, version } });
    },
  };
}
