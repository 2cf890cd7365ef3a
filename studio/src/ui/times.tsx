import { extentOf, formatDateTime, formatDuration, useNow, type Span } from "../time";

export function DateTime({ time }: { time: string | null }) {
  return time ? <time dateTime={time} title={time}>{formatDateTime(time)}</time> : "–";
}

/** Counts up until the span has finished. */
export function Elapsed({ span }: { span: Span }) {
  const extent = extentOf(span, useNow(Boolean(span.startedAt && !span.finishedAt)));
  return extent ? formatDuration(extent.end - extent.start) : "–";
}
