// Which proxy a request goes through, by HTTP_PROXY, HTTPS_PROXY and NO_PROXY.

import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { isIn, networkOf, plainHost } from "./addresses.ts";

/** Lower case wins, as it does in curl. */
const setting = (name: string) => (process.env[name] ?? process.env[name.toUpperCase()] ?? "").trim();

function covers(entry: string, host: string, port: number): boolean {
  if (entry === "*" || entry === host) return true;
  const withoutPort = entry.replace(new RegExp(`:${port}$`), "");
  const network = networkOf(withoutPort);
  if (network && isIP(host)) return isIn(ipaddr.parse(host), network);
  const domain = plainHost(withoutPort).replace(/^[*.]+/, "");
  return `.${host}`.endsWith(`.${domain}`);
}

/** Empty if the request goes straight to its host. */
export function proxyFor(protocol: string, host: string, port: number): string {
  const proxy = setting(protocol.replace(":", "_proxy"));
  const exceptions = setting("no_proxy").toLowerCase().split(/[\s,]+/);
  if (!proxy || exceptions.some((entry) => entry && covers(entry, plainHost(host), port))) return "";
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}
