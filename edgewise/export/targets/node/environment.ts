import type { Environment } from "../edgewise/host.ts";
import { AddressRule } from "./addresses.ts";
import { checkedFetch } from "./fetch.ts";

export const environment: Environment = { variables: process.env, fetch: checkedFetch(new AddressRule()) };
