// Each connection goes to a checked address, so DNS and redirects cannot evade the rule.

import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import * as undici from "undici";
import { Fault } from "../edgewise/errors.ts";
import { type AddressRule, refusal } from "./addresses.ts";
import { proxyFor } from "./proxies.ts";
import { checkedTunnel } from "./tunnels.ts";

function checkedLookup(rule: AddressRule): LookupFunction {
  return (host, options, done) =>
    lookup(host, { ...options, all: true }, (error, found) => {
      if (error) return done(error, []);
      const allowed = found.filter(({ address }) => rule.allows(host, address));
      done(allowed.length ? null : refusal(host, found[0].address), allowed);
    });
}

function checkedConnector(rule: AddressRule): undici.buildConnector.connector {
  // With autoSelectFamily, Node asks for all of a host's addresses and tries them in turn.
  const connect = undici.buildConnector({ lookup: checkedLookup(rule), autoSelectFamily: true });
  return (options, done) => {
    const host = options.hostname;
    // Node looks nothing up for an address that is written out.
    if (isIP(host) && !rule.allows(host, host)) return done(refusal(host, host), null);
    const isSecure = options.protocol === "https:";
    const port = Number(options.port) || (isSecure ? 443 : 80);
    const proxy = proxyFor(options.protocol, host, port);
    if (!proxy) return connect(options, done);
    checkedTunnel(rule, proxy, host, port).then(
      (socket) => (isSecure ? connect({ ...options, httpSocket: socket }, done) : done(null, socket)),
      (error: Error) => done(error, null),
    );
  };
}

export function checkedFetch(rule: AddressRule): typeof fetch {
  // It has no time limits of its own: the node's timeout aborts it.
  const dispatcher = new undici.Agent({ connect: checkedConnector(rule), headersTimeout: 0, bodyTimeout: 0 });
  return async (input, init) => {
    // Node's own copy of undici has other classes than this one, which therefore gets a Request in parts.
    const request = input instanceof Request ? new Request(input, init) : null;
    const parts = request ? partsOf(request) : init;
    try {
      const response = await undici.fetch(request?.url ?? String(input), { ...(parts as object), dispatcher });
      return response as unknown as Response;
    } catch (error) {
      throw error instanceof Error && error.cause instanceof Fault ? error.cause : error;
    }
  };
}

function partsOf({ method, headers, body, redirect, signal }: Request) {
  return { method, headers, body, redirect, signal, duplex: "half" };
}
