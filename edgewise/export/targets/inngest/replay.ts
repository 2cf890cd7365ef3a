// Inngest runs a function from its start on every request, and answers its steps from the record. Two things that
// the SDK does then would break races, so operations reach it through a Replay:
//
// - It gives recorded results a fixed number of microtasks apart, so a deeply nested winner could be overtaken by a
//   loser that ended later. Here the workflow comes to rest after each result.
// - It does not let a function return while a step that it has seen is open, so a losing wait would hold the run.
//   Here it sees an open step only if the workflow is still going after the last recorded result.

import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { Middleware } from "inngest";
import { Canceled } from "../edgewise/errors.ts";
import type { Operation, Value } from "../edgewise/host.ts";

/** Gives the function `completed`: the hashed ids of its recorded steps, in the order in which they ended. */
export class CompletionOrder extends Middleware.BaseMiddleware {
  readonly id = "edgewise:completion-order";
  private stack: string[] | undefined;

  override async wrapRequest({ requestInfo, next }: Middleware.WrapRequestArgs) {
    const body: Value = await requestInfo.body();
    this.stack = body?.ctx?.stack?.stack;
    return next();
  }

  override transformFunctionInput(input: Middleware.TransformFunctionInputArgs) {
    const completed = this.stack?.length ? this.stack : Object.keys(input.steps);
    return { ...input, ctx: { ...input.ctx, completed } };
  }
}

/** In any other mode, Inngest goes on only once all of the steps that are under way have ended. */
type Tool<T> = (options: { id: string; parallelMode: "race" }, isStopped: () => boolean) => Promise<T>;

export class Replay {
  private readonly completed: string[];
  /** By hashed id, what hands each operation to the SDK. */
  private readonly held = new Map<string, () => Promise<void>>();
  private releasing = false;
  private ended = false;

  constructor(completed: string[]) {
    this.completed = completed;
  }

  perform<T>(operation: Operation, tool: Tool<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let stopped = false;
      void operation.stopped.then(() => {
        stopped = true;
        reject(new Canceled());
      });
      const call = async () => tool({ id: operation.name, parallelMode: "race" }, () => stopped);
      this.held.set(createHash("sha1").update(operation.name).digest("hex"), () => call().then(resolve, reject));
      void this.release();
    });
  }

  end(): void {
    this.ended = true;
  }

  private async release(): Promise<void> {
    if (this.releasing) return;
    this.releasing = true;
    while (this.held.size > 0) {
      await setImmediate();
      if (this.ended) return;
      const recorded = this.completed.find((id) => this.held.has(id));
      for (const id of recorded ? [recorded] : [...this.held.keys()]) {
        const settled = this.held.get(id)?.();
        this.held.delete(id);
        if (recorded) await settled;
      }
    }
    this.releasing = false;
  }
}
