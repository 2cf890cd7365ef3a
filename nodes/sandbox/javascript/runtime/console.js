(runtime, { logMessages, logLimitNotice }) => {
  let count = 0;

  // Compact JSON, with a readable stand-in for whatever JSON cannot hold.
  function show(value, parents = []) {
    if (typeof value === "string") return parents.length ? JSON.stringify(value) : value;
    if (typeof value === "function") return `[function ${value.name || "anonymous"}]`;
    if (typeof value !== "object" || value === null || value instanceof Error || value instanceof RegExp) {
      return String(value);
    }
    if (parents.includes(value)) return "[circular]";
    if (typeof value.toJSON === "function") return show(value.toJSON(), parents);
    const inner = (item) => show(item, [...parents, value]);
    if (Symbol.iterator in value && !("next" in value)) {
      return `${Array.isArray(value) ? "" : value.constructor.name}[${Array.from(value, inner).join()}]`;
    }
    return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${inner(item)}`).join()}}`;
  }

  function format(values) {
    if (typeof values[0] === "string" && values.length > 1) {
      const first = values.shift().replace(/%[sdifoOj%]/g, (directive) => {
        if (directive === "%%") return "%";
        return values.length ? show(values.shift()) : directive;
      });
      values.unshift(first);
    }
    return values.map((value) => show(value)).join(" ").toWellFormed();
  }

  const at = (level) => (...values) => {
    count += 1;
    if (count <= logMessages) runtime.logs.push([format(values), level]);
    else if (count === logMessages + 1) runtime.logs.push([logLimitNotice, "warn"]);
  };

  return { console: { log: at("info"), info: at("info"), warn: at("warn"), error: at("error"), debug: at("debug") } };
};
