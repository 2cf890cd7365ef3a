// Follows a {{path}} by the rule of definitions/paths.py. Exported projects use this too.
() => {
  const { hasOwn } = Object;

  class ExpressionError extends Error {}

  function has(value, key) {
    if (typeof value === "string") return key === "length";
    return typeof value === "object" && value !== null && hasOwn(value, key);
  }

  // `root` is a variable, or `$node` and a name. A step is a key after "." if it is needed, or else after "?".
  function follow(variables, text, root, steps) {
    let value = variables[root[0]];
    if (root.length > 1) value = value?.[root[1]];
    if (value === null && variables.$withoutOutput?.includes(root.join("."))) return steps.length ? undefined : null;
    for (const step of steps) {
      const key = step.slice(1);
      if (has(value, key)) value = value[key];
      else if (step[0] === "?") return undefined;
      else throw Object.assign(new ExpressionError(`{{${text}}} has no value`), { path: text });
    }
    return value;
  }

  const pathsIn = (variables) => ({
    read: (text, root, ...steps) => follow(variables, text, root, steps),
    // In place of brackets, which would call what ends the line before.
    group: (value) => value,
  });

  return { ExpressionError, pathsIn };
};
