// A list of pairs: services/urls.py reads and writes them as a query.
(runtime) => {
  const asText = (value) => `${value}`.toWellFormed();
  const parse = (query) => runtime.serve("parseQuery", query).value;

  class URLSearchParams {
    #pairs;
    #onChange;

    static {
      // How a URL and its searchParams keep each other up to date.
      runtime.searchParams = {
        linked(query, onChange) {
          const params = new URLSearchParams(query);
          params.#onChange = onChange;
          return params;
        },
        reset(params, query) {
          params.#pairs = parse(query);
        },
      };
    }

    constructor(init) {
      if (typeof init !== "object" || init === null) {
        this.#pairs = parse(asText(init ?? ""));
        return;
      }
      this.#pairs = Array.from(Symbol.iterator in init ? init : Object.entries(init), (pair) => {
        if (typeof pair === "string" || pair.length !== 2) throw new TypeError("each pair needs a name and a value");
        return [asText(pair[0]), asText(pair[1])];
      });
    }

    get size() {
      return this.#pairs.length;
    }

    get(name) {
      return this.getAll(name)[0] ?? null;
    }

    getAll(name) {
      name = asText(name);
      return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
    }

    has(name, value) {
      return this.getAll(name).some((item) => value === undefined || item === asText(value));
    }

    append(name, value) {
      this.#pairs.push([asText(name), asText(value)]);
      this.#onChange?.();
    }

    set(name, value) {
      name = asText(name);
      const first = this.#pairs.find(([key]) => key === name);
      if (!first) return this.append(name, value);
      first[1] = asText(value);
      this.#keep((pair) => pair === first || pair[0] !== name);
    }

    delete(name, value) {
      this.#keep(([key, item]) => key !== asText(name) || (value !== undefined && item !== asText(value)));
    }

    sort() {
      this.#pairs.sort(([a], [b]) => (a > b) - (a < b));
      this.#onChange?.();
    }

    #keep(wanted) {
      this.#pairs = this.#pairs.filter(wanted);
      this.#onChange?.();
    }

    forEach(callback, self) {
      for (const [name, value] of this) callback.call(self, value, name, this);
    }

    entries() {
      return this.#pairs.map((pair) => [...pair]).values();
    }

    keys() {
      return this.#pairs.map(([name]) => name).values();
    }

    values() {
      return this.#pairs.map(([, value]) => value).values();
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    get [Symbol.toStringTag]() {
      return "URLSearchParams";
    }

    toString() {
      return runtime.serve("writeQuery", this.#pairs).value;
    }
  }

  return { URLSearchParams };
};
