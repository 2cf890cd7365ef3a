// Makes UTC the local time. QuickJS takes the zone of the process, which users' Python nodes must keep.
() => {
  const Native = Date;
  const { prototype, parse: parseLocally, UTC } = Native;
  const { getTime, toUTCString } = prototype;
  const ISO = /^([+-]\d\d)?\d{4}(-\d\d){0,2}(T[\d:.,]+(Z|[+-][\d:]+)?)?$/;

  function parse(value) {
    const text = `${value}`.replaceAll("\u2212", "-");
    const [isIso, , , time, zone] = ISO.exec(text) ?? [];
    // A zone that the text names comes later, and so wins.
    if (!isIso) return parseLocally(`UTC ${text}`);
    return parseLocally(time && !zone ? `${text}Z` : text);
  }

  function primitive(value) {
    if (Object(value) !== value || value instanceof Native) return value;
    const plain = value[Symbol.toPrimitive]?.("default") ?? value.valueOf();
    return Object(plain) === plain ? `${value}` : plain;
  }

  function inUtc(values) {
    if (values.length > 1) return [UTC(...values)];
    return values.map(primitive).map((value) => (typeof value === "string" ? parse(value) : value));
  }

  const written = (layout) =>
    function () {
      if (Number.isNaN(getTime.call(this))) return "Invalid Date";
      const [weekday, day, month, year, time] = toUTCString.call(this).split(/,? /);
      return layout(`${weekday} ${month} ${day} ${year}`, `${time} GMT+0000 (Coordinated Universal Time)`);
    };

  for (const unit of ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    prototype[`get${unit}`] = prototype[`getUTC${unit}`];
    prototype[`set${unit}`] = prototype[`setUTC${unit}`];
  }
  Object.assign(prototype, {
    getDay: prototype.getUTCDay,
    getTimezoneOffset() {
      return Number.isNaN(getTime.call(this)) ? NaN : 0;
    },
    getYear() {
      return this.getUTCFullYear() - 1900;
    },
    setYear(year) {
      // Date.UTC has the same rule for years of two digits.
      return this.setUTCFullYear(new Native(UTC(year)).getUTCFullYear());
    },
    toString: written((date, time) => `${date} ${time}`),
    toDateString: written((date) => date),
    toTimeString: written((date, time) => time),
  });
  Native.parse = parse;
  prototype.constructor = new Proxy(Native, {
    apply: () => new Native().toString(),
    construct: (_, values, type) => Reflect.construct(Native, inUtc(values), type),
  });

  return { Date: prototype.constructor };
};
