// A connection through a proxy. The proxy is given a checked address, so that it cannot look up another.

import { lookup } from "node:dns/promises";
import { isIPv6, type Socket } from "node:net";
import { unescape } from "node:querystring";
import * as undici from "undici";
import { Fault } from "../edgewise/errors.ts";
import { type AddressRule, refusal, SETTING } from "./addresses.ts";

async function targetsOf(rule: AddressRule, host: string): Promise<string[]> {
  if (rule.lists(host)) return [host];
  const found = await lookup(host, { all: true }).catch(() => {
    throw new Error(`cannot resolve ${host}; to have the proxy resolve it, list it in ${SETTING} on the workers`);
  });
  const allowed = found.map(({ address }) => address).filter((address) => rule.allows(host, address));
  if (!allowed.length) throw refusal(host, found[0].address);
  return allowed;
}

async function tunnel(proxy: URL, host: string, port: number): Promise<Socket> {
  const target = isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
  const headers: Record<string, string> = { host: target };
  if (proxy.username || proxy.password) {
    const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`));
    headers["proxy-authorization"] = `Basic ${login.toString("base64")}`;
  }
  const client = new undici.Client(proxy.origin);
  try {
    const { statusCode, socket } = await client.connect({ path: target, headers });
    if (statusCode >= 200 && statusCode < 300) return socket as Socket;
    socket.on("error", () => {}).destroy();
    const remedy = `if it wants the host's name, list that in ${SETTING} on the workers`;
    throw new Error(`the proxy answered ${statusCode} when asked for ${target}; ${remedy}`);
  } finally {
    await client.close();
  }
}

export async function checkedTunnel(rule: AddressRule, proxy: string, host: string, port: number): Promise<Socket> {
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) {
    // The message leaves out the value, which may hold a password.
    throw new Fault("BadProxy", "HTTP_PROXY or HTTPS_PROXY is not an http:// or https:// URL");
  }
  let failure: unknown;
  for (const target of await targetsOf(rule, host)) {
    try {
      return await tunnel(new URL(proxy), target, port);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
