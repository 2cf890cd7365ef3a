// Serves every exported project on a Temporal dev server of its own.
//
// A worker polls one task queue and takes a second to start, so here one worker stands in for all: whatever is sent to
// a project's task queue is sent to SHARED, with the name of the queue that was asked for as its workflow type.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { activityInfo } from "@temporalio/activity";
import { CancelledFailure, Client, WorkflowFailedError } from "@temporalio/client";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { build } from "esbuild";
import { drive, projects, root } from "./common.mjs";

const SHARED = "all";
const BUNDLING = { bundle: true, packages: "external", platform: "node" };
const scratch = mkdtempSync(join(root, "temporal-driver-"));
const source = (project, path) => JSON.stringify(join(root, project, "src", path));

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

function startServer(port) {
  const options = `--headless --ip 127.0.0.1 --port ${port} --log-level never`.split(" ");
  // By default a timer may be a second late, which would decide races between short waits.
  const promptTimers = ["--dynamic-config-value", 'history.timerProcessorMaxTimeShift="5ms"'];
  return spawn("temporal", ["server", "start-dev", ...options, ...promptTimers], { stdio: ["ignore", 2, 2] });
}

async function until(what, find) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await pause(50)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}`);
}

async function bundle(name, contents, format) {
  const outfile = join(scratch, name);
  await build({ stdin: { contents, resolveDir: root }, outfile, format, ...BUNDLING });
  return outfile;
}

/** For each project, the exports of the modules that its main.ts puts together, and of those that read a failure. */
async function loadProjects() {
  const paths = [
    "definition",
    "edgewise/routes",
    ...["runs", "schedules", "worker", "failures"].map((n) => `temporal/${n}`),
  ];
  const imports = projects.flatMap((project, p) =>
    paths.map((path, m) => `import * as p${p}m${m} from ${source(project, `${path}.ts`)};`),
  );
  const merged = projects.map((_, p) => `{ ${paths.map((_, m) => `...p${p}m${m}`)} }`);
  const file = await bundle("projects.mjs", `${imports.join("\n")}\nexport default [${merged}];`, "esm");
  const loaded = (await import(pathToFileURL(file))).default;
  return new Map(projects.map((project, index) => [project, loaded[index]]));
}

/** Temporal evaluates the bundle for each run, so a project's code is required only by its own runs. */
async function bundleWorkflows(byQueue) {
  const entries = [...byQueue].map(
    ([queue, project]) => `[${JSON.stringify(queue)}]: () => require(${source(project, "temporal/workflows.ts")})`,
  );
  const workflowsPath = await bundle(
    "workflows.cjs",
    `const { workflowInfo } = require("@temporalio/workflow");
     const projects = { ${entries} };
     exports.default = (start) => projects[workflowInfo().workflowType]().default(start);`,
    "cjs",
  );
  const redirect = join(scratch, "redirect.cjs");
  writeFileSync(
    redirect,
    `const startChildWorkflowExecution = (input, next) =>
      next({ ...input, workflowType: input.options.taskQueue, options: { ...input.options, taskQueue: "${SHARED}" } });
     exports.interceptors = () => ({ outbound: [{ startChildWorkflowExecution }] });`,
  );
  return bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules: [redirect],
    logger: Runtime.instance().logger,
  });
}

const redirected = (options) => ({ ...options, workflowType: options.taskQueue, taskQueue: SHARED });
const interceptors = {
  workflow: [
    {
      startWithDetails: (input, next) =>
        next({ ...input, workflowType: input.options.taskQueue, options: { ...input.options, taskQueue: SHARED } }),
    },
  ],
  schedule: [
    {
      create: ({ options, ...rest }, next) =>
        next({ ...rest, options: { ...options, action: redirected(options.action) } }),
    },
  ],
};

const port = await freePort();
const server = startServer(port);
process.once("exit", () => {
  server.kill("SIGKILL"); // It keeps everything in memory.
  rmSync(scratch, { recursive: true });
});
Runtime.install({ logger: new DefaultLogger("WARN"), shutdownSignals: [] });

const loaded = await loadProjects();
const byQueue = new Map([...loaded].map(([project, { workerOptions }]) => [workerOptions.taskQueue, project]));
if (byQueue.size < loaded.size) throw new Error("Two projects have the same workflow name");
const workflowBundle = await bundleWorkflows(byQueue);
const connection = await until("the server", () =>
  NativeConnection.connect({ address: `127.0.0.1:${port}` }).catch(() => {}),
);
await until("its namespace", () =>
  connection.workflowService.describeNamespace({ namespace: "default" }).catch(() => {}),
);
const client = new Client({ connection, interceptors });
const worker = await Worker.create({
  ...loaded.get(projects[0]).workerOptions,
  connection,
  taskQueue: SHARED,
  workflowsPath: undefined,
  workflowBundle,
  activities: {
    step: (call) => loaded.get(byQueue.get(activityInfo().workflowType)).workerOptions.activities.step(call),
  },
});
void worker.run();

await drive({
  fetch(project, request) {
    const { routes, definition, temporalRuns } = loaded.get(project);
    return routes(definition, temporalRuns(client), process.env)(request);
  },
  async outcome(project, id) {
    try {
      return { status: "succeeded", output: await client.workflow.result(id) };
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw error;
      if (error.cause instanceof CancelledFailure) return { status: "canceled" };
      return { status: "failed", error: loaded.get(project).fromTemporal(error.cause).error };
    }
  },
  async tick(project) {
    const { syncSchedules, schedules } = loaded.get(project);
    await syncSchedules(client);
    const handles = schedules.map(({ scheduleId }) => client.schedule.getHandle(scheduleId));
    await handles[0].trigger();
    const action = await until("the tick", async () => (await handles[0].describe()).info.recentActions.at(-1));
    await Promise.all(handles.map((handle) => handle.delete())); // Or they would go on firing.
    return action.action.workflow.workflowId;
  },
  cancel: (_, id) => client.workflow.getHandle(id).cancel(),
});
