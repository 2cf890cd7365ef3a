import { useQuery } from "@tanstack/react-query";
import { api, isReachable } from "../api";

export function OutageBanner() {
  const isAway = !isReachable.useValue();
  // It retries until the server is back, also on pages that ask for nothing themselves.
  useQuery({ queryKey: ["outage"], queryFn: () => api.runs({ limit: 1 }), enabled: isAway });
  return isAway && <p className="outage notice warning" role="status">The server is not available. Reconnecting…</p>;
}
