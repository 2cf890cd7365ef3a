// QuickJS's own locale methods ignore their arguments. These give the right answer or throw.
(runtime) => {
  const { stringify } = JSON;
  const { getTime } = Date.prototype;
  // These languages have rules of their own for upper and lower case.
  const OWN_CASE_RULES = /^(az|el|hy|lt|tr)(-|$)/i;

  const firstOf = (locales = []) => [locales].flat()[0] ?? "en-US";

  function unsupported(method, what) {
    return new RangeError(`${method} does not support ${what} in this sandbox`);
  }

  function serve(method, service, values, locales, options) {
    const answer = runtime.serve(service, ...values, firstOf(locales), { ...options });
    if (answer.unsupported) throw unsupported(method, answer.unsupported);
    return answer.value;
  }

  const dateMethod = (method, shows) =>
    function (locales, options) {
      const time = getTime.call(this);
      return Number.isNaN(time) ? "Invalid Date" : serve(method, "formatDate", [time, shows], locales, options);
    };

  function formatNumber(locales, options) {
    const written = Object.is(this.valueOf(), -0) ? "-0" : `${this}`;
    return serve("toLocaleString", "formatNumber", [written], locales, options);
  }

  function formatList(locales, options) {
    return Array.from(this, (item) => item?.toLocaleString(locales, options)).join(",");
  }

  const caseMethod = (method, convert) =>
    function (locales) {
      const locale = firstOf(locales);
      if (OWN_CASE_RULES.test(locale)) throw unsupported(method, `the locale "${locale}"`);
      return convert.call(this);
    };

  // A sort compares each text many times.
  const sortKeys = new Map();

  function sortKey(text, locales, options) {
    const asked = stringify([text, locales, options]);
    if (!sortKeys.has(asked)) sortKeys.set(asked, serve("localeCompare", "sortKey", [text], locales, options));
    return sortKeys.get(asked);
  }

  function localeCompare(other, locales, options) {
    if (`${this}` === `${other}`) return 0;
    const first = sortKey(`${this}`, locales, options);
    const second = sortKey(`${other}`, locales, options);
    return (first > second) - (first < second);
  }

  const define = (type, method, value) =>
    Object.defineProperty(type.prototype, method, { value, writable: true, configurable: true });

  define(Date, "toLocaleString", dateMethod("toLocaleString", "both"));
  define(Date, "toLocaleDateString", dateMethod("toLocaleDateString", "date"));
  define(Date, "toLocaleTimeString", dateMethod("toLocaleTimeString", "time"));
  define(Number, "toLocaleString", formatNumber);
  define(BigInt, "toLocaleString", formatNumber);
  define(Array, "toLocaleString", formatList);
  define(Object.getPrototypeOf(Uint8Array), "toLocaleString", formatList);
  define(String, "toLocaleUpperCase", caseMethod("toLocaleUpperCase", String.prototype.toUpperCase));
  define(String, "toLocaleLowerCase", caseMethod("toLocaleLowerCase", String.prototype.toLowerCase));
  define(String, "localeCompare", localeCompare);
};
