import { familyOf } from "./model/families";

export function TypeBadge({ type }: { type: string }) {
  const { tone, icon } = familyOf(type);
  return (
    <svg className="editor-badge" style={{ color: `var(--${tone})` }} viewBox="0 0 16 16" aria-hidden>
      <path d={icon} />
    </svg>
  );
}
