// Stopping: a scope is the work that one failure, one `break` or the end of one race cuts off.

import { Canceled } from "./errors.ts";

export class Scope {
  isStopped = false;
  private readonly listeners = new Set<() => void>();

  stop(): void {
    if (this.isStopped) return;
    this.isStopped = true;
    for (const listener of this.listeners) listener();
  }

  check(): void {
    if (this.isStopped) throw new Canceled("The run was canceled");
  }

  /** Runs `work`, and calls `onStop` if the scope stops meanwhile. How the work ends then no longer counts. */
  async during<T>(work: () => Promise<T>, onStop: () => void): Promise<T> {
    this.check();
    this.listeners.add(onStop);
    try {
      return await work();
    } finally {
      this.listeners.delete(onStop);
      this.check();
    }
  }

  /** Runs the arms at once in a scope of their own, which the first to fail stops. Waits for their `finally` arms. */
  async fork(arms: ((scope: Scope) => Promise<void>)[]): Promise<void> {
    const inner = new Scope();
    const failures: unknown[] = [];
    const fail = (thrown: unknown) => {
      if (!inner.isStopped) failures.push(thrown);
      inner.stop();
    };
    await this.during(
      () => Promise.all(arms.map((arm) => arm(inner).catch(fail))),
      () => inner.stop(),
    );
    if (failures.length) throw failures[0];
  }
}

/** For `maxConcurrency`. Slots are handed on in the order that they were asked for. */
export class Slots {
  private readonly waiting: (() => void)[] = [];
  free = Infinity;

  async hold<T>(work: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}
