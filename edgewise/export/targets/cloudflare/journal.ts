// When an instance wakes, Cloudflare runs the workflow again and returns recorded steps in the order that they are
// asked for, not the one in which they ended. A race's loser could then win. So whenever operations are given up, the
// order of the endings so far is recorded in a step, and a replay follows it.

import type { WorkflowStep } from "cloudflare:workers";
import { Canceled } from "../edgewise/errors.ts";
import type { Operation } from "../edgewise/host.ts";
import { journalsOverlaps } from "../wiring.ts";

type Ending = [name: string, stopped: boolean];

interface Turn {
  stopped: boolean;
  after: Promise<void>;
  pass: () => void;
}

/** Keeps a page within the size of a step's result. */
const ENDINGS_PER_PAGE = 4000;

export class Journal {
  readonly #step: WorkflowStep;
  readonly #recorded = new Map<string, Turn>();
  readonly #unwritten: Ending[] = [];
  #pages = 0;
  #underWay = 0;
  #reading: Promise<void> | undefined;
  #lastTurn = Promise.resolve();

  constructor(step: WorkflowStep) {
    this.#step = step;
  }

  /** Ends as `work` does. If the operation is given up first, runs `giveUp` and rejects with Canceled. */
  async play<T>(
    operation: Operation,
    work: (signal: AbortSignal) => Promise<T>,
    giveUp?: () => Promise<void>,
  ): Promise<T> {
    const { name, mayStop } = operation;
    const stop = new AbortController();
    const stopped = operation.stopped.then(() => stop.abort());
    this.#underWay++;
    if (mayStop) await (this.#reading ??= this.#read());

    const recorded = this.#recorded.get(name);
    const result = stop.signal.aborted || recorded?.stopped ? new Promise<T>(() => {}) : work(stop.signal);
    await Promise.race([stopped, Promise.allSettled([result])]);

    const turn = mayStop ? await this.#turn(name, stop.signal) : undefined;
    const givenUp = turn?.stopped ?? stop.signal.aborted;
    const mayDecide = journalsOverlaps && this.#underWay > 1;
    if (turn && turn !== recorded && (givenUp || mayDecide)) await this.#write(name);
    if (givenUp) await giveUp?.();
    this.#underWay--;
    // A timer fires only once the workflow has done all that follows from this ending.
    if (turn) setTimeout(turn.pass, 0);
    if (givenUp) throw new Canceled();
    return result;
  }

  async #turn(name: string, signal: AbortSignal): Promise<Turn> {
    let turn = this.#recorded.get(name) ?? this.#append([name, signal.aborted]);
    await turn.after;
    if (signal.aborted && !turn.stopped) {
      // It ended just behind the winner. That has to be recorded too.
      turn.pass();
      turn = this.#append([name, true]);
      await turn.after;
    }
    return turn;
  }

  /** A step cannot be read without being run, so the first page that is missing is used up as an empty one. */
  async #read(): Promise<void> {
    const endings = new Map<string, boolean>();
    for (let missing = false; !missing; ) {
      const page = await this.#page(() => {
        missing = true;
        return [];
      });
      for (const [name, stopped] of page) {
        endings.delete(name); // The later of two endings holds, in its own place.
        endings.set(name, stopped);
      }
    }
    for (const [name, stopped] of endings) this.#recorded.set(name, this.#nextTurn(stopped));
  }

  /** Operations that are given up together share a page: the first of them writes it. */
  async #write(name: string): Promise<void> {
    await scheduler.wait(0);
    while (this.#unwritten.some(([unwritten]) => unwritten === name)) {
      const endings = this.#unwritten.splice(0, ENDINGS_PER_PAGE);
      await this.#page(() => endings);
    }
  }

  #page(content: () => Ending[]): Promise<Ending[]> {
    return this.#step.do(`journal · ${this.#pages++}`, async () => content());
  }

  #append(ending: Ending): Turn {
    this.#unwritten.push(ending);
    return this.#nextTurn(ending[1]);
  }

  #nextTurn(stopped: boolean): Turn {
    const turn = { stopped, after: this.#lastTurn, pass: () => {} };
    this.#lastTurn = new Promise((pass) => (turn.pass = pass));
    return turn;
  }
}
