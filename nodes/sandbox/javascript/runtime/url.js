// The URL standard, except that hosts are only lowercased: no Punycode, and IP addresses stay as they are written.
(runtime) => {
  const PORTS = { "http:": "80", "https:": "443", "ws:": "80", "wss:": "443", "ftp:": "21" };
  const isSpecial = (protocol) => protocol in PORTS || protocol === "file:";

  const percent = (character) =>
    character === "'" ? "%27" : encodeURIComponent(character.toWellFormed());
  const encoder = (unsafe) => (text) => `${text}`.replace(unsafe, percent);
  const encodeOpaque = encoder(/[^ -~]/gu);
  const encodeHash = encoder(/[^!-~]|["<>`]/gu);
  const encodeQuery = encoder(/[^!-~]|["#<>']/gu);
  const encodePath = encoder(/[^!-~]|["#<>?^`{}]/gu);
  const encodeUser = encoder(/[^!-~]|["#<>?^`{}/:;=@[\\\]|]/gu);

  function normalizePath(path, protocol) {
    if (isSpecial(protocol)) path = path.replaceAll("\\", "/");
    else if (path === "") return "";
    const segments = [];
    path.replace(/^\//, "").split("/").forEach((segment, index, all) => {
      const dots = segment.replace(/%2e/gi, ".");
      if (dots === "..") segments.pop();
      if (dots !== "." && dots !== "..") segments.push(encodePath(segment));
      else if (index === all.length - 1) segments.push("");
    });
    return `/${segments.join("/")}`;
  }

  // Null if the host or the port is invalid.
  function parseHost(text, protocol) {
    const match = /^(\[[\da-f:.]+\]|[^\0- #/:<>?@[\\\]^|]*)(?::(\d*))?$/i.exec(text);
    if (!match || Number(match[2]) > 65535 || (match[1] === "" && protocol in PORTS)) return null;
    const port = match[2] ? `${Number(match[2])}` : "";
    const hostname = isSpecial(protocol) ? match[1].toLowerCase() : match[1];
    return { hostname, port: port === PORTS[protocol] ? "" : port };
  }

  function parseAuthority(text, protocol) {
    const [, user = "", host, path] = /^(?:([^/]*)@)?([^/]*)(.*)$/s.exec(text);
    const [username, ...password] = user.split(":");
    const address = parseHost(host, protocol);
    const credentials = { username: encodeUser(username), password: encodeUser(password.join(":")) };
    return address && { ...address, ...credentials, pathname: normalizePath(path, protocol) };
  }

  // The parts of a URL, or null. `hostname` is null where there is no "//"; `search` and `hash` keep their sign.
  function parse(input, base) {
    const text = `${input}`.replace(/^[\0- ]+|[\0- ]+$|[\t\n\r]/g, "");
    let [, scheme, rest, search = "", hash = ""] = /^([a-z][a-z\d+.-]*:)?([^?#]*)(\?[^#]*)?(#.*)?$/is.exec(text);
    const protocol = scheme?.toLowerCase() ?? base?.protocol;
    if (!protocol) return null;
    if (isSpecial(protocol)) rest = rest.replaceAll("\\", "/");
    const relative = !scheme || (isSpecial(protocol) && protocol === base?.protocol);
    const parts = { protocol, search: encodeQuery(search), hash: encodeHash(hash) };

    if (rest.startsWith("//") || (protocol in PORTS && !relative)) {
      const authority = parseAuthority(protocol in PORTS ? rest.replace(/^\/+/, "") : rest.slice(2), protocol);
      return authority && { ...parts, ...authority };
    }
    if (!relative) {
      const hasSegments = rest.startsWith("/") || protocol === "file:";
      const pathname = hasSegments ? normalizePath(rest, protocol) : encodeOpaque(rest);
      return { ...parts, username: "", password: "", hostname: protocol === "file:" ? "" : null, port: "", pathname };
    }
    if (isOpaque(base) && !text.startsWith("#")) return null;
    if (rest === "") return { ...base, ...parts, search: parts.search || base.search };
    const directory = rest.startsWith("/") ? "" : base.pathname.replace(/[^/]*$/, "");
    return { ...base, ...parts, pathname: normalizePath(directory + rest, protocol) };
  }

  const isOpaque = (parts) => parts.hostname === null && !parts.pathname.startsWith("/");

  function parseAgainst(input, base) {
    if (base === undefined) return parse(input);
    const baseParts = parse(base);
    return baseParts && parse(input, baseParts);
  }

  const withSign = (sign, text) => (text === "" || text.startsWith(sign) ? text : sign + text);

  class URL {
    #parts;
    #params;
    // Writing the query after each append would make building a long one quadratic.
    #paramsChanged = false;

    constructor(input, base) {
      this.#parts = parseAgainst(input, base);
      if (!this.#parts) throw new TypeError(`Invalid URL: ${input}`);
      this.#params = runtime.searchParams.linked(this.#parts.search, () => (this.#paramsChanged = true));
    }

    static canParse(input, base) {
      return parseAgainst(input, base) !== null;
    }

    static parse(input, base) {
      return URL.canParse(input, base) ? new URL(input, base) : null;
    }

    get #query() {
      return this.#paramsChanged ? withSign("?", this.#params.toString()) : this.#parts.search;
    }

    get href() {
      const { protocol, username, password, hostname, pathname, hash } = this.#parts;
      const user = username || password ? `${username}${password && `:${password}`}@` : "";
      return `${protocol}${hostname === null ? "" : `//${user}${this.host}`}${pathname}${this.#query}${hash}`;
    }
    set href(value) {
      this.#parts = new URL(value).#parts;
      this.search = this.#parts.search;
    }

    get origin() {
      return this.protocol in PORTS ? `${this.protocol}//${this.host}` : "null";
    }

    get protocol() {
      return this.#parts.protocol;
    }
    set protocol(value) {
      const protocol = `${value}`.toLowerCase().replace(/(:.*)?$/s, ":");
      if (!/^[a-z][a-z\d+.-]*:$/.test(protocol) || isSpecial(protocol) !== isSpecial(this.protocol)) return;
      this.#parts.protocol = protocol;
      this.port = this.port;
    }

    get username() {
      return this.#parts.username;
    }
    set username(value) {
      if (this.hostname) this.#parts.username = encodeUser(value);
    }

    get password() {
      return this.#parts.password;
    }
    set password(value) {
      if (this.hostname) this.#parts.password = encodeUser(value);
    }

    get host() {
      return this.port ? `${this.hostname}:${this.port}` : this.hostname;
    }
    set host(value) {
      const host = /:\d*$/.test(value) ? `${value}` : `${value}:${this.port}`;
      if (!isOpaque(this.#parts)) Object.assign(this.#parts, parseHost(host, this.protocol));
    }

    get hostname() {
      return this.#parts.hostname ?? "";
    }
    set hostname(value) {
      this.host = `${value}:${this.port}`;
    }

    get port() {
      return this.#parts.port;
    }
    set port(value) {
      if (this.hostname && /^\d*$/.test(value)) this.host = `${this.hostname}:${value}`;
    }

    get pathname() {
      return this.#parts.pathname;
    }
    set pathname(value) {
      if (!isOpaque(this.#parts)) this.#parts.pathname = normalizePath(`${value}`, this.protocol);
    }

    get search() {
      return this.#query === "?" ? "" : this.#query;
    }
    set search(value) {
      this.#parts.search = withSign("?", encodeQuery(value));
      this.#paramsChanged = false;
      runtime.searchParams.reset(this.#params, this.#parts.search);
    }

    get searchParams() {
      return this.#params;
    }

    get hash() {
      return this.#parts.hash === "#" ? "" : this.#parts.hash;
    }
    set hash(value) {
      this.#parts.hash = withSign("#", encodeHash(value));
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
