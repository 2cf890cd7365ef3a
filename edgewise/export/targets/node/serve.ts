import { inspect } from "node:util";
import { serve as listen, type ServerType } from "@hono/node-server";
import { masked, secretsIn } from "../edgewise/secrets.ts";

/** Listens on HOST and PORT. */
export function serve(handler: (request: Request) => Response | Promise<Response>): ServerType {
  // Node would end the process, and with it other runs' steps, for a promise that a step's code does not await.
  process.on("unhandledRejection", (reason) => {
    console.error("Unhandled rejection: %s", masked(inspect(reason), secretsIn(process.env)));
  });
  const hostname = process.env.HOST || "127.0.0.1";
  const port = Number(process.env.PORT || 3000);
  // Steps run in this process too, and expect Node's own Request and Response.
  const options = { fetch: (request: Request) => handler(request), hostname, port, overrideGlobalObjects: false };
  return listen(options, (bound) => console.error(`Listening on ${hostname}, port ${bound.port}`));
}
