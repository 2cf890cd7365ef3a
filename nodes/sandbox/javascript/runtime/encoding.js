// UTF-8 only. The URI functions do the work, being native; a "binary" string has one character per byte.
(runtime) => {
  // In turn: a valid sequence of two, three or four bytes; else the longest start of one; else one stray byte.
  const TAIL = "[\\x80-\\xbf]";
  const TWO = "[\\xc2-\\xdf]";
  const THREE = `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL})`;
  const FOUR = `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL})`;
  const SEQUENCE = `(${TWO}${TAIL}|${THREE}${TAIL}|${FOUR}${TAIL}{2})|${THREE}|${FOUR}${TAIL}?|[\\x80-\\xff]`;
  const UNFINISHED = `(?:${TWO}|[\\xe0-\\xf4]|${THREE}|${FOUR}${TAIL}?)$`;

  const decodeStrictly = (binary) => decodeURIComponent(escape(binary));

  function decodeBinary(binary, fatal = false) {
    try {
      return decodeStrictly(binary);
    } catch (error) {
      if (!(error instanceof URIError)) throw error;
      if (fatal) throw new TypeError("the data is not valid UTF-8");
      return binary.replace(new RegExp(SEQUENCE, "g"), (_, valid) => (valid ? decodeStrictly(valid) : "\ufffd"));
    }
  }

  const encodeBinary = (text) => unescape(encodeURIComponent(`${text}`.toWellFormed()));

  function bytesOf(data) {
    if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    if (data instanceof ArrayBuffer) return new Uint8Array(data);
    throw new TypeError("expected an ArrayBuffer or a typed array");
  }

  class TextEncoder {
    encoding = "utf-8";

    encode(text = "") {
      return Uint8Array.fromBase64(btoa(encodeBinary(text)));
    }
  }

  class TextDecoder {
    encoding = "utf-8";
    #unfinished = "";
    #atStart = true;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!/^\s*utf-?8\s*$/i.test(label)) throw new RangeError(`TextDecoder supports only UTF-8, not ${label}`);
      this.fatal = fatal;
      this.ignoreBOM = ignoreBOM;
    }

    decode(data = new Uint8Array(), { stream = false } = {}) {
      const binary = this.#unfinished + atob(bytesOf(data).toBase64());
      this.#unfinished = (stream && binary.slice(-3).match(UNFINISHED)?.[0]) || "";
      const text = decodeBinary(binary.slice(0, binary.length - this.#unfinished.length), this.fatal);
      const dropMark = this.#atStart && !this.ignoreBOM && text.startsWith("\ufeff");
      this.#atStart = !stream || (this.#atStart && text === "");
      return dropMark ? text.slice(1) : text;
    }
  }

  runtime.encoding = { bytesOf, TextEncoder, TextDecoder };
  return { TextEncoder, TextDecoder };
};
