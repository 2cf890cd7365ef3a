const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

/** Each status has a shape of its own, so that colour is never the only sign. */
const PATHS = {
  pending: RING,
  queued: `${RING}M5.5 8h.01M8 8h.01M10.5 8h.01`,
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  waiting: `${RING}M8 4.75V8l2 1.5`,
  succeeded: `${RING}M5.25 8.25l2 2 3.5-4`,
  failed: `${RING}M5.75 5.75l4.5 4.5m0-4.5l-4.5 4.5`,
  canceled: `${RING}M3.75 12.25l8.5-8.5`,
  skipped: `${RING}M5.25 8h5.5`,
  light: "M8 5.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 1 0 0-5.5M8 1v1.5m0 11V15M1 8h1.5m11 0H15M3 3l1 1m8 8l1 1M3 13l1-1m8-8l1-1",
  dark: "M13.5 9.75A6 6 0 0 1 6.25 2.5a6 6 0 1 0 7.25 7.25",
  close: "M4 4l8 8m0-8l-8 8",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg className={`glyph glyph-${name}`} viewBox="0 0 16 16" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}
