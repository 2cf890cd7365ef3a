// Runs the worker and the HTTP routes until SIGINT or SIGTERM.

import { Client } from "@temporalio/client";
import { loadClientConnectConfig } from "@temporalio/envconfig";
import { NativeConnection, Worker } from "@temporalio/worker";
import { definition } from "../definition.ts";
import { routes } from "../edgewise/routes.ts";
import { serve } from "../node/serve.ts";
import { temporalRuns } from "./runs.ts";
import { syncSchedules } from "./schedules.ts";
import { workerOptions } from "./worker.ts";

const { connectionOptions, namespace } = loadClientConnectConfig();
const connection = await NativeConnection.connect(connectionOptions);
const client = new Client({ connection, namespace });
const worker = await Worker.create({ ...workerOptions, connection, namespace });

await syncSchedules(client);
serve(routes(definition, temporalRuns(client), process.env));
await worker.run();
// Callers may still wait for scripts, and a step that was given up may hold a timer.
process.exit();
