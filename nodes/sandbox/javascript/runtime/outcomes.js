// How code's result becomes JSON, and what it threw an error. Exported projects use this too.
(rawJSON) => {
  const { stringify } = JSON;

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

  const text = (value) => (typeof value === "string" ? value : toJson(value));

  function nameAndMessage(error) {
    let message = typeof error?.message === "string" ? error.message : error;
    try {
      if (typeof message === "object") message = toJson(message);
    } catch {
      message = Object.prototype.toString.call(message);
    }
    // A subclass inherits the name "Error" unless it sets its own.
    const name = error instanceof Error && (error.name === "Error" ? error.constructor.name : error.name);
    return { name: String(name || "Error").toWellFormed(), message: String(message).toWellFormed() };
  }

  return { toJson, text, nameAndMessage };
};
