// The input of a run that a cron trigger starts.

import type { Definition } from "./host.ts";

/** The time is in the trigger's zone and in whole seconds, as Edgewise writes it: 2027-01-04T09:00:00+09:00. */
export function tickInput({ triggers }: Definition, fired: string | undefined, epochMs: number) {
  const trigger = triggers.filter((each) => each.type === "cron").find((each) => each.nodeId === fired);
  const format = new Intl.DateTimeFormat("en", { timeZone: trigger?.timezone || "UTC", timeZoneName: "longOffset" });
  const offset = /GMT([+-]\d\d:\d\d)/.exec(format.format(epochMs))?.[1] ?? "+00:00";
  const ahead = -Date.parse(`1970-01-01T00:00:00${offset}`);
  return { scheduledAt: new Date(epochMs + ahead).toISOString().slice(0, 19) + offset };
}
