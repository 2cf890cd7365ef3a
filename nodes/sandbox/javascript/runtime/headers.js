(runtime) => {
  function checkName(name) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new TypeError(`invalid header name: ${JSON.stringify(name)}`);
    return `${name}`.toLowerCase();
  }

  // The message leaves out the value, which may be a secret.
  function checkValue(name, value) {
    const text = `${value}`.trim().toWellFormed();
    if (/[\0\r\n]/.test(text)) throw new TypeError(`the header ${name} holds a line break or a NUL`);
    return text;
  }

  class Headers {
    #values = new Map();

    constructor(init) {
      init ??= [];
      if (typeof init !== "object") throw new TypeError("headers must be an object or a list of pairs");
      for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init)) this.append(name, value);
    }

    append(name, value) {
      const key = checkName(name);
      this.#values.set(key, [...(this.#values.get(key) ?? []), checkValue(name, value)]);
    }

    set(name, value) {
      this.#values.set(checkName(name), [checkValue(name, value)]);
    }

    delete(name) {
      this.#values.delete(checkName(name));
    }

    has(name) {
      return this.#values.has(checkName(name));
    }

    get(name) {
      return this.#values.get(checkName(name))?.join(", ") ?? null;
    }

    getSetCookie() {
      return [...(this.#values.get("set-cookie") ?? [])];
    }

    *entries() {
      for (const name of [...this.#values.keys()].sort()) {
        // Cookies may hold commas, so they are never joined.
        for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)]) yield [name, value];
      }
    }

    keys() {
      return this.entries().map(([name]) => name);
    }

    values() {
      return this.entries().map(([, value]) => value);
    }

    forEach(callback, self) {
      for (const [name, value] of this) callback.call(self, value, name, this);
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    get [Symbol.toStringTag]() {
      return "Headers";
    }
  }

  runtime.Headers = Headers;
  return { Headers };
};
