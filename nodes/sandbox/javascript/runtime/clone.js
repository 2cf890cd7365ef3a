() => {
  function clone(value, copies) {
    if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
      throw new DOMException(`${String(value)} could not be cloned`, "DataCloneError");
    }
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);

    const remember = (copy) => copies.set(value, copy).get(value);
    if (value instanceof Date) return remember(new Date(value));
    if (value instanceof RegExp) return remember(new RegExp(value));
    if (value instanceof ArrayBuffer) return remember(value.slice(0));
    if (ArrayBuffer.isView(value)) {
      const length = value.length ?? value.byteLength;
      return remember(new value.constructor(clone(value.buffer, copies), value.byteOffset, length));
    }
    if (value instanceof Error) {
      return remember(Object.create(Object.getPrototypeOf(value), Object.getOwnPropertyDescriptors(value)));
    }
    if (value instanceof Map) {
      const copy = remember(new Map());
      for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
      return copy;
    }
    if (value instanceof Set) {
      const copy = remember(new Set());
      for (const item of value) copy.add(clone(item, copies));
      return copy;
    }
    const copy = remember(Array.isArray(value) ? new Array(value.length) : {});
    for (const key of Object.keys(value)) {
      // Assignment would treat the key "__proto__" as the prototype.
      const item = clone(value[key], copies);
      Object.defineProperty(copy, key, { value: item, writable: true, enumerable: true, configurable: true });
    }
    return copy;
  }

  return { structuredClone: (value) => clone(value, new Map()) };
};
