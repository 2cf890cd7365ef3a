// Serves every project on one miniflare, each as a Worker of its own that is set up from its wrangler.json.
// Besides the shared routes, `/_replay/<run id>` forces a replay and `/_status/<run id>` gives the steps' results.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { drive, projects, root } from "./common.mjs";

const read = (project, file) => readFileSync(join(root, project, file), "utf8");
const configs = new Map(projects.map((project) => [project, JSON.parse(read(project, "wrangler.json"))]));
const variables = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("EDGEWISE_")));
const workerOf = (project) => `project-${projects.indexOf(project)}`;

const { outputFiles } = await build({
  entryPoints: projects.map((each) => ({ in: join(root, each, configs.get(each).main), out: workerOf(each) })),
  outdir: join(root, "bundles"),
  bundle: true,
  write: false,
  format: "esm",
  target: "es2024",
  conditions: ["workerd", "worker", "browser"],
  external: ["cloudflare:*"],
  logLevel: "error",
});

/** Null for a script, which has no Workflow. */
function workflowOf(project) {
  const own = configs.get(project)?.workflows.find((workflow) => !workflow.script_name);
  const name = workerOf(project);
  return own ? { name, scriptName: name, className: own.class_name, stepLimit: own.limits?.steps } : null;
}

/** A binding to a Workflow that is not among the projects is left out, or miniflare would not start. */
function worker(project) {
  const config = configs.get(project);
  const ownerOf = (script) => (script ? projects.find((other) => configs.get(other).name === script) : project);
  const workflows = config.workflows.map(({ binding, script_name }) => [binding, workflowOf(ownerOf(script_name))]);
  const { path, text } = outputFiles.find(({ path }) => path.endsWith(`${workerOf(project)}.js`));
  return {
    name: workerOf(project),
    modulesRoot: root,
    modules: [{ type: "ESModule", path, contents: text }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: variables,
    workflows: Object.fromEntries(workflows.filter(([, workflow]) => workflow)),
  };
}

/** Runs inside workerd, in front of the projects. */
async function front(request, env) {
  const name = request.headers.get("x-worker");
  if (!request.headers.has("x-control")) return env[name].fetch(request, { redirect: "manual" });
  const { verb, id, tick } = await request.json();
  if (tick) return Response.json(await env[name].scheduled({ ...tick, scheduledTime: new Date(tick.scheduledTime) }));
  const instance = await env[`${name}-workflow`].get(id);
  if (verb !== "status") await instance[verb]();
  const { status, output, error, __LOCAL_DEV_STEP_OUTPUTS: steps } = await instance.status();
  return Response.json({ status, output, error, steps });
}

const miniflare = new Miniflare({
  host: "127.0.0.1",
  cf: false,
  handleRuntimeStdio: (...streams) => streams.forEach((stream) => stream.pipe(process.stderr)),
  workers: [
    {
      name: "front",
      modules: true,
      script: `export default { fetch: ${front} };`,
      compatibilityDate: "2026-04-01",
      compatibilityFlags: ["service_binding_extra_handlers"],
      serviceBindings: Object.fromEntries(projects.map((project) => [workerOf(project), workerOf(project)])),
      workflows: Object.fromEntries(projects.filter(workflowOf).map((p) => [`${workerOf(p)}-workflow`, workflowOf(p)])),
    },
    ...projects.map(worker),
  ],
});
const { origin } = await miniflare.ready;

async function control(project, order) {
  const headers = { "x-worker": workerOf(project), "x-control": "1" };
  const response = await miniflare.dispatchFetch(origin, { method: "POST", headers, body: JSON.stringify(order) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function reach(project, id, statuses) {
  for (let wait = 20; ; wait = Math.min(wait * 1.5, 250)) {
    const state = await control(project, { verb: "status", id });
    if (statuses.includes(state.status)) return state;
    await pause(wait);
  }
}

function nodeError(error) {
  try {
    const { message, type, nodeId } = JSON.parse(error.message.replace(/^Error: /, ""));
    return { message, type, nodeId };
  } catch {
    return { message: error.message, type: error.name, nodeId: null };
  }
}

/** Pausing ends the workflow's invocation, and resuming replays it, as after a hibernation. */
async function replay(project, id) {
  await control(project, { verb: "pause", id });
  await reach(project, id, ["paused", "complete", "errored"]);
  return Response.json(await control(project, { verb: "resume", id }));
}

let lastTick = Date.now() - (Date.now() % 60_000);

await drive({
  async fetch(project, request) {
    const { pathname, search } = new URL(request.url);
    const [, verb, id] = pathname.split("/");
    if (verb === "_replay") return replay(project, id);
    if (verb === "_status") return Response.json(await control(project, { verb: "status", id }));
    return miniflare.dispatchFetch(origin + pathname + search, {
      method: request.method,
      headers: { ...Object.fromEntries(request.headers), "x-worker": workerOf(project), "accept-encoding": "identity" },
      body: request.body ? await request.arrayBuffer() : undefined,
      redirect: "manual",
    });
  },
  async outcome(project, id) {
    const { status, output, error } = await reach(project, id, ["complete", "errored", "terminated"]);
    if (status === "errored") return { status: "failed", error: nodeError(error) };
    return status === "complete" ? { status: "succeeded", output } : { status: "canceled" };
  },
  async tick(project) {
    const scheduledTime = (lastTick += 60_000);
    const [cron] = configs.get(project).triggers.crons;
    const { outcome } = await control(project, { tick: { cron, scheduledTime } });
    if (outcome !== "ok") throw new Error(`the scheduled handler ended with ${outcome}`);
    // The handler cannot give the id back, so it is derived here as it is there.
    const source = join(root, project, "src", "definition.ts");
    const [{ text }] = (await build({ entryPoints: [source], format: "esm", write: false })).outputFiles;
    const { definition } = await import(`data:text/javascript,${encodeURIComponent(text)}`);
    const { nodeId } = definition.triggers.find(({ type }) => type === "cron");
    const cause = [definition.name, nodeId, new Date(scheduledTime).toISOString().replace(".000Z", "+00:00")];
    return createHash("sha256").update(JSON.stringify(cause)).digest("hex").slice(0, 32);
  },
  cancel: (project, id) => control(project, { verb: "terminate", id }),
  close: () => miniflare.dispose(),
});
