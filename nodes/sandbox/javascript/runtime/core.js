// Starts the code and keeps what execution.py asks about. Every run loads this, so it stays small.
// Evaluates to a function that takes a command's name and its arguments.
(() => {
  const { parse, stringify, rawJSON } = JSON;
  const waiting = new Map();
  let requests = [];
  let requestCount = 0;
  let ended = false;
  let failed = false;
  let inResult = false;
  let outcome;

  // What the other scripts are given.
  const runtime = {
    logs: [],
    // The number of the request behind each error that the host raised.
    hostErrors: new Map(),
    NonRetryableError: null,

    ask(request, onAnswer) {
      const number = ++requestCount;
      waiting.set(number, onAnswer);
      requests.push({ ...request, number });
      return number;
    },

    // Allocates nothing, because the error may be that memory ran out.
    fail(error) {
      if (ended) return;
      ended = failed = true;
      outcome = error;
    },

    keepDigits(key, value, { source }) {
      const unsafe = typeof value === "number" && !Number.isSafeInteger(value);
      return unsafe && /^-?\d+$/.test(source) ? BigInt(source) : value;
    },
  };

  // Refuses what JSON.stringify would quietly drop or change.
  function strictly(key, value) {
    let kind = typeof value;
    switch (kind) {
      case "string":
      case "boolean":
      case "undefined":
        return value;
      case "bigint":
        return rawJSON(`${value}`);
      case "number":
        // In plain digits, a large float would be read back as an exact integer.
        if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
        if (Number.isFinite(value)) return rawJSON(value.toExponential());
        kind = value;
        break;
      case "object":
        if (value === null || Array.isArray(value)) return value;
        kind = Object.prototype.toString.call(value);
        if (kind === "[object Object]") return value;
        kind = kind.slice("[object ".length, -1);
    }
    const what = typeof value === "number" ? kind : `a value of type ${kind}`;
    throw new TypeError(key === "" ? `it is ${what}` : `it holds ${what} at ${stringify(key)}`);
  }

  const toJson = (value) => stringify(value, strictly) ?? "null";

  function describe(error) {
    const isError = error instanceof Error;
    let message = typeof error?.message === "string" ? error.message : error;
    try {
      if (typeof message === "object") message = toJson(message);
    } catch {
      message = Object.prototype.toString.call(message);
    }
    // A subclass inherits the name "Error" unless it sets its own.
    const name = isError && (error.name === "Error" ? error.constructor.name : error.name);
    return {
      name: String(name || "Error").toWellFormed(),
      message: String(message).toWellFormed(),
      stack: isError ? String(error.stack).toWellFormed() : "",
      retryable: !(runtime.NonRetryableError && error instanceof runtime.NonRetryableError),
      request: runtime.hostErrors.get(error) ?? null,
      isNull: error === null,
      inResult,
    };
  }

  const commands = {
    install(script, settings) {
      Object.assign(globalThis, script(runtime, parse(settings)));
    },

    async start(program, json, mayHoldBigIntegers, asBoolean) {
      try {
        const variables = parse(json, mayHoldBigIntegers ? runtime.keepDigits : undefined);
        Object.setPrototypeOf(variables, null);
        // A copy, so that assigning to a variable does not change what a {{path}} means.
        const scope = { __proto__: null, ...variables };
        const text = (value) => (typeof value === "string" ? value : toJson(value));
        const result = await program({ variables, scope, text }).call({});
        if (ended) return;
        inResult = true;
        outcome = asBoolean ? `${Boolean(result)}` : toJson(result);
        ended = true;
      } catch (error) {
        runtime.fail(error);
      }
    },

    answer(number, json) {
      const onAnswer = waiting.get(number);
      waiting.delete(number);
      try {
        onAnswer(parse(json), number);
      } catch (error) {
        runtime.fail(error);
      }
    },

    report() {
      const report = stringify({ ended, failure: failed && describe(outcome), requests, logs: runtime.logs });
      requests = [];
      runtime.logs = [];
      return report;
    },

    result: () => outcome,
  };

  return (command, ...values) => commands[command](...values);
})();
