import { useMutation } from "@tanstack/react-query";
import { useEffect, useId, useRef, type FormEvent, type ReactNode } from "react";
import { ErrorNotice } from "./states";

interface Props {
  title: string;
  submitLabel: string;
  /** The dialog closes if this succeeds, and otherwise shows why not. */
  action: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

export function ActionDialog({ title, submitLabel, action, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = () => dialog.current?.close();
  const attempt = useMutation({ mutationFn: action, onSuccess: close });
  useEffect(() => dialog.current?.showModal(), []);

  function submit(event: FormEvent) {
    event.preventDefault();
    attempt.mutate();
  }

  return (
    <dialog ref={dialog} className="panel action-dialog" aria-labelledby={titleId} onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        {children}
        <ErrorNotice error={attempt.error} />
        <footer className="row">
          <button type="button" onClick={close}>Close</button>
          <button className="primary" disabled={attempt.isPending}>{submitLabel}</button>
        </footer>
      </form>
    </dialog>
  );
}
