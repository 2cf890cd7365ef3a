// Bodies cross to and from the host whole, as `text` or as `base64`.
(runtime) => {
  const { Headers } = runtime;
  const { bytesOf, TextEncoder, TextDecoder } = runtime.encoding;

  class Response {
    #text;
    #base64;

    constructor({ status, statusText, headers, url, text, base64 }) {
      const ok = status >= 200 && status < 300;
      Object.assign(this, { ok, status, statusText, url, headers: new Headers(headers) });
      this.#text = text;
      this.#base64 = base64;
    }

    #bytes() {
      return this.#text === undefined ? Uint8Array.fromBase64(this.#base64) : new TextEncoder().encode(this.#text);
    }

    #decoded() {
      if (this.#text === undefined) return new TextDecoder().decode(this.#bytes());
      return this.#text.startsWith("\ufeff") ? this.#text.slice(1) : this.#text;
    }

    async bytes() {
      return this.#bytes();
    }

    async arrayBuffer() {
      return this.#bytes().buffer;
    }

    async text() {
      return this.#decoded();
    }

    // Awaits nothing, so that the stack of a parse error still holds the caller's line.
    async json() {
      return JSON.parse(this.#decoded());
    }

    // A body can be read any number of times.
    clone() {
      return this;
    }

    get [Symbol.toStringTag]() {
      return "Response";
    }
  }

  function encodeBody(body, headers) {
    if (body === undefined || body === null) return {};
    if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return { base64: bytesOf(body).toBase64() };
    const kind = Object.prototype.toString.call(body);
    if (kind === "[object Object]" && `${body}` === kind) {
      throw new TypeError('an object as a body would be sent as "[object Object]": use JSON.stringify');
    }
    const type = kind === "[object URLSearchParams]" ? "application/x-www-form-urlencoded" : "text/plain";
    if (!headers.has("content-type")) headers.set("content-type", `${type};charset=UTF-8`);
    return { text: `${body}`.toWellFormed() };
  }

  function fetch(url, options) {
    // Made now, while the caller's line is on the stack.
    const failure = new TypeError("fetch failed");
    return new Promise((resolve, reject) => {
      const method = `${options?.method ?? "GET"}`.toUpperCase().toWellFormed();
      const headers = new Headers(options?.headers);
      const body = encodeBody(options?.body, headers);
      if ((method === "GET" || method === "HEAD") && Object.keys(body).length) {
        throw new TypeError(`a ${method} request cannot have a body`);
      }
      const request = { kind: "fetch", method, url: `${url}`.toWellFormed(), headers: [...headers], ...body };
      runtime.ask(request, (answer, number) => {
        if (!("error" in answer)) return resolve(new Response(answer));
        failure.message = answer.error;
        runtime.hostErrors.set(failure, number);
        reject(failure);
      });
    });
  }

  return { fetch };
};
