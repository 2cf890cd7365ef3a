// What the drivers share: a loopback server in front of all the exported projects, which lives until stdin closes.

import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";

export const root = resolve(process.argv[2]);

/** The subfolders of `root` that hold an exported project. */
export const projects = readdirSync(root).filter((name) => existsSync(join(root, name, "src", "definition.ts")));

// Stdout is for the ready line alone.
console.log = console.info = console.debug = console.error;

/** Serves `handle(Request): Promise<Response>` on a free loopback port, and gives its URL. */
export async function listen(handle) {
  const server = createServer(async (incoming, outgoing) => {
    try {
      const { method, headers } = incoming;
      const body = method === "GET" || method === "HEAD" ? undefined : await buffer(incoming);
      const response = await handle(new Request(`http://${headers.host}${incoming.url}`, { method, headers, body }));
      const answer = Buffer.from(await response.arrayBuffer());
      outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(answer);
    } catch (error) {
      console.error(error);
      outgoing.writeHead(500).end(String(error?.stack ?? error));
    }
  });
  server.keepAliveTimeout = 0; // Closing an idle connection would race with a client that reuses it.
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return `http://127.0.0.1:${server.address().port}`;
}

async function dispatch(driver, request) {
  const project = request.headers.get("x-project");
  if (!projects.includes(project)) return new Response(`no project ${project}`, { status: 400 });
  const [, verb, id] = new URL(request.url).pathname.split("/");
  if (verb === "_outcome") return Response.json({ output: null, error: null, ...(await driver.outcome(project, id)) });
  if (verb === "_tick") return Response.json({ id: await driver.tick(project) });
  if (verb !== "_cancel") return driver.fetch(project, request);
  if (!driver.cancel) return new Response("this provider cannot cancel", { status: 501 });
  await driver.cancel(project, id);
  return Response.json({});
}

/**
 * Prints the ready line, and ends the process once stdin closes. A project is named by its subfolder. The driver has:
 *
 *   fetch(project, request)  the Response of that project's routes
 *   outcome(project, id)     {status, output?, error?}, once the run has ended
 *   tick(project)            fires the first cron trigger and gives the run's id
 *   cancel(project, id)      optional
 *   close()                  optional; ends whatever the driver started
 */
export async function drive(driver) {
  const url = await listen((request) => dispatch(driver, request));
  const exit = async () => {
    try {
      await driver.close?.();
    } finally {
      process.exit();
    }
  };
  process.stdin.once("end", exit).resume();
  process.once("SIGTERM", exit).once("SIGINT", exit);
  process.stdout.write(`${JSON.stringify({ url })}\n`);
}
