import { useMemo, useState } from "react";
import { stringify } from "../json";

/** A value may have 256 MB, and laying that out would freeze the page. */
const FIRST_SHOWN = 20_000;

export function TextBlock({ title, text, isMasked }: { title: string; text: string; isMasked?: boolean }) {
  const [shown, setShown] = useState(FIRST_SHOWN);
  return (
    <section className="text-block" aria-label={title}>
      <h3>{title}</h3>
      <pre tabIndex={0}>{text.slice(0, shown)}</pre>
      {isMasked && <p className="muted small">A secret in this value is shown as ***.</p>}
      {text.length > shown && (
        <button onClick={() => setShown(shown * 4)}>Show more ({(text.length - shown).toLocaleString()} characters left)</button>
      )}
    </section>
  );
}

export function JsonBlock({ title, value, isMasked }: { title: string; value: unknown; isMasked?: boolean }) {
  return <TextBlock title={title} text={useMemo(() => stringify(value, 2), [value])} isMasked={isMasked} />;
}
