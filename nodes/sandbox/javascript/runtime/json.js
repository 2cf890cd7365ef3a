// Makes JSON.parse and JSON.stringify keep the digits of integers past 2^53, as BigInts.
(runtime) => {
  const { parse, stringify, rawJSON } = JSON;
  const asDigits = (value) => (typeof value === "bigint" ? rawJSON(`${value}`) : value);

  JSON.parse = (text, reviver) => {
    text = `${text}`;
    // A reviver makes parsing several times slower, so it is used only where it could matter.
    if (!/(?:^|[\s:,[])-?\d{16}/.test(text)) return parse(text, reviver);
    if (typeof reviver !== "function") return parse(text, runtime.keepDigits);
    return parse(text, function (key, value, context) {
      return reviver.call(this, key, runtime.keepDigits(key, value, context), context);
    });
  };

  // toJSON costs nothing when there is no BigInt, unlike a replacer.
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() {
      return asDigits(this.valueOf());
    },
    writable: true,
    configurable: true,
  });

  JSON.stringify = (value, replacer, space) => {
    if (typeof replacer !== "function") return stringify(value, replacer, space);
    // toJSON runs first, but the code's own replacer expects to see the BigInt.
    function replaceOriginal(key, item) {
      const original = JSON.isRawJSON(item) && typeof this[key] === "bigint" ? this[key] : item;
      return asDigits(replacer.call(this, key, original));
    }
    return stringify(value, replaceOriginal, space);
  };
};
