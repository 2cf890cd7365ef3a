/** Keeping unsaved work from being lost. */
import { useEffect } from "react";
import { links } from "../routes";
import type { Draft } from "./model/draft";

let lastOpen: Draft | undefined;

/** The editor may be mounted anew without the user having left: after signing in again, or under a new name. */
export const draftLeftOpen = (name: string | undefined) => (lastOpen?.get().stored?.name === name ? lastOpen : undefined);

export function addressOf(draft: Draft): string {
  const { stored } = draft.get();
  return stored ? links.edit(stored.name) : links.newWorkflow();
}

export function useLeaveWarning(draft: Draft): void {
  useEffect(() => {
    lastOpen = draft;
    const beforeUnload = (event: BeforeUnloadEvent) => draft.isDirty() && event.preventDefault();
    function beforeRouting(event: HashChangeEvent) {
      if (location.hash === addressOf(draft)) return;
      if (!draft.isDirty() || confirm("Leave the editor, and lose your unsaved changes?")) {
        lastOpen = undefined;
        return;
      }
      event.stopImmediatePropagation();
      history.pushState(null, "", event.oldURL);
    }
    addEventListener("beforeunload", beforeUnload);
    // Capturing puts it ahead of the router.
    addEventListener("hashchange", beforeRouting, { capture: true });
    return () => {
      removeEventListener("beforeunload", beforeUnload);
      removeEventListener("hashchange", beforeRouting, { capture: true });
    };
  }, [draft]);
}
