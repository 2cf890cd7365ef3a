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
    const openedAt = location.hash;
    const beforeUnload = (event: BeforeUnloadEvent) => draft.isDirty() && event.preventDefault();
    function beforeRouting() {
      if ([openedAt, addressOf(draft)].includes(location.hash)) return;
      if (!draft.isDirty() || confirm("Leave the editor, and lose your unsaved changes?")) lastOpen = undefined;
      else history.pushState(null, "", openedAt);
    }
    addEventListener("beforeunload", beforeUnload);
    // This comes before the `hashchange` that the router follows, in time to put the address back.
    addEventListener("popstate", beforeRouting);
    return () => {
      removeEventListener("beforeunload", beforeUnload);
      removeEventListener("popstate", beforeRouting);
    };
  }, [draft]);
}
