// The interface only: services/urls.py parses and changes URLs.
(runtime) => {
  const SETTABLE = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];
  const asText = (value) => `${value}`.toWellFormed();
  const parse = (input, base) =>
    runtime.serve("parseUrl", asText(input), base === undefined ? null : asText(base)).value;

  class URL {
    #parts;
    #params;
    // Writing the query after each append would make building a long one quadratic.
    #paramsChanged = false;

    static {
      for (const part of SETTABLE) {
        Object.defineProperty(this.prototype, part, {
          get() {
            return this.#current()[part];
          },
          set(value) {
            this.#change(this.href, part, asText(value));
            if (part === "search") this.#resetParams();
          },
          configurable: true,
        });
      }
    }

    constructor(input, base) {
      this.#parts = parse(input, base);
      if (!this.#parts) throw new TypeError(`Invalid URL: ${input}`);
    }

    static canParse(input, base) {
      return parse(input, base) !== null;
    }

    static parse(input, base) {
      return URL.canParse(input, base) ? new URL(input, base) : null;
    }

    #change(href, part, value) {
      this.#parts = runtime.serve("changeUrl", href, part, value).value;
    }

    #current() {
      if (this.#paramsChanged) this.#change(this.#parts.href, "search", `${this.#params}`);
      this.#paramsChanged = false;
      return this.#parts;
    }

    #resetParams() {
      this.#paramsChanged = false;
      if (this.#params) runtime.searchParams.reset(this.#params, this.#parts.search);
    }

    get href() {
      return this.#current().href;
    }

    set href(value) {
      this.#parts = new URL(value).#parts;
      this.#resetParams();
    }

    get origin() {
      return this.#parts.origin;
    }

    get searchParams() {
      this.#params ??= runtime.searchParams.linked(this.search, () => (this.#paramsChanged = true));
      return this.#params;
    }

    toString() {
      return this.href;
    }

    toJSON() {
      return this.href;
    }
  }

  return { URL };
};
