// Runs a script within the request that it answers. Nothing is recorded, so a crash loses the run.

import { attempt, LONGEST_TIMER_MS, type Steps } from "./attempt.ts";
import { Failure, retryDelay } from "./errors.ts";
import type { Environment, Host, Operation } from "./host.ts";

function sleep({ stopped }: Operation, milliseconds: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, Math.min(milliseconds, LONGEST_TIMER_MS));
    void stopped.then(() => {
      clearTimeout(timer);
      reject(new Error("stopped"));
    });
  });
}

const neverInScripts = () => Promise.reject(new Error("a script cannot wait"));

export function directHost(
  runId: string,
  steps: Steps,
  environment: Environment,
  startChild: Host["startChild"],
): Host {
  return {
    runId,
    async step(operation, call) {
      const stopping = new AbortController();
      void operation.stopped.then(() => stopping.abort());
      for (let number = 1; ; number++) {
        try {
          return await attempt(steps, call, number, environment, stopping.signal);
        } catch (thrown) {
          const delay = thrown instanceof Failure ? retryDelay(call, thrown, number) : null;
          if (delay === null) throw thrown;
          await sleep(operation, delay);
        }
      }
    },
    sleep,
    startChild,
    sleepUntil: neverInScripts,
    waitForEvent: neverInScripts,
    awaitChild: neverInScripts,
  };
}
