// A child run. Cloudflare cannot wait for another instance, so its status is polled.

import type { WorkflowStep, WorkflowStepConfig } from "cloudflare:workers";
import { Canceled, Fault } from "../edgewise/errors.ts";
import type { Start, Value } from "../edgewise/host.ts";
import { unpack } from "../edgewise/packing.ts";
import { messageOf } from "./failures.ts";
import { create, hasEnded, instanceId, liveInstance } from "./instances.ts";
import { sleep } from "./waits.ts";

const CONFIG: WorkflowStepConfig = { retries: { limit: 6, delay: 1000, backoff: "exponential" }, timeout: 60_000 };
const UNREACHABLE = "the child's Workflow cannot be reached";
/** The first look stays this long, so that a quick child costs one step. */
const WATCH_MS = 10_000;
const LONGEST_PAUSE_MS = 3_600_000;

interface Look extends InstanceStatus {
  at: number;
}

export class Child {
  readonly #step: WorkflowStep;
  readonly #name: string;
  readonly #workflow: Workflow;
  readonly #id: Promise<string>;
  #starting: Promise<number> | undefined;

  constructor(step: WorkflowStep, parentId: string, name: string, workflow: Workflow) {
    this.#step = step;
    this.#name = name;
    this.#workflow = workflow;
    this.#id = instanceId(parentId, name);
  }

  async start(start: Start): Promise<string> {
    await this.#create(start);
    return this.#id;
  }

  async run(start: Start, timeoutMs: number | null, signal: AbortSignal): Promise<{ output: Value } | null> {
    const startedAt = await this.#create(start);
    const deadline = startedAt + (timeoutMs ?? Infinity);
    for (let number = 1; !signal.aborted; number++) {
      const until = Math.min(startedAt + WATCH_MS, deadline);
      const look = await this.#do(`${this.#name} · look ${number}`, () => this.#watch(until, signal));
      if (hasEnded(look)) return outcomeOf(look);
      if (look.at >= deadline) {
        await this.#terminate("timed out");
        return null;
      }
      // A quarter of the time so far: about 35 looks in the first four hours, and then one an hour.
      const pause = Math.min((look.at - startedAt) / 4, LONGEST_PAUSE_MS, deadline - look.at);
      await sleep(this.#step, `${this.#name} · pause ${number}`, pause);
    }
    throw new Canceled();
  }

  async giveUp(): Promise<void> {
    await Promise.allSettled([this.#starting]);
    try {
      await this.#terminate("given up");
    } catch (thrown) {
      if (!(thrown instanceof Fault)) throw thrown; // The step shows it, and nothing waits for this child.
    }
  }

  /** Gives the time of the start. */
  #create(start: Start): Promise<number> {
    return (this.#starting = this.#do(this.#name, async () => {
      await create(this.#workflow, await this.#id, start);
      return Date.now();
    }));
  }

  async #watch(until: number, signal: AbortSignal): Promise<Look> {
    const instance = await this.#workflow.get(await this.#id);
    for (let pause = 50; ; pause *= 1.5) {
      const { status, output, error } = await instance.status();
      const look = { status, output, error, at: Date.now() };
      if (hasEnded(look) || look.at >= until || signal.aborted) return look;
      await scheduler.wait(Math.min(pause, until - look.at));
    }
  }

  #terminate(reason: string): Promise<void> {
    return this.#do(`${this.#name} · ${reason}`, async () => {
      await (await liveInstance(this.#workflow, await this.#id))?.terminate();
    });
  }

  /** A binding's error fails the node. The mark tells it from the errors of this instance's own engine. */
  async #do<T>(title: string, work: () => Promise<T>): Promise<T> {
    const marked = () => work().catch((thrown) => Promise.reject(new Error(`${UNREACHABLE}: ${messageOf(thrown)}`)));
    try {
      return await this.#step.do<Value>(title, CONFIG, marked);
    } catch (thrown) {
      throw messageOf(thrown).includes(UNREACHABLE) ? new Fault("ChildUnreachable", messageOf(thrown), 0) : thrown;
    }
  }
}

function outcomeOf({ status, output, error }: Look): { output: Value } {
  if (status === "complete") return { output: output ?? null };
  if (status === "terminated") throw new Canceled();
  const message = error?.message ?? "the child run failed";
  throw unpack(message) ?? new Fault(error?.name ?? "Error", message, 0);
}
