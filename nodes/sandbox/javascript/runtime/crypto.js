// Math.random is seeded from the clock, so two workers could draw the same UUID. This generator has a seed of
// 256 random bits from the host, and runs the ChaCha20 block function over a counter.
(runtime, { seed }) => {
  const CONSTANTS = [0x61707865, 0x3320646e, 0x79622d32, 0x6b206574];
  const key = new Uint32Array(Uint8Array.fromHex(seed).buffer);
  let counter = 0;

  function nextBlock() {
    const start = Uint32Array.of(...CONSTANTS, ...key, counter++, 0, 0, 0);
    const words = start.slice();
    function mix(sum, addend, rotated, bits) {
      words[sum] += words[addend];
      const word = words[rotated] ^ words[sum];
      words[rotated] = (word << bits) | (word >>> (32 - bits));
    }
    for (let round = 0; round < 20; round++) {
      // Even rounds mix the columns of the 4 by 4 words, odd rounds the diagonals.
      const shift = round % 2;
      for (let a = 0; a < 4; a++) {
        const b = 4 + ((a + shift) % 4);
        const c = 8 + ((a + 2 * shift) % 4);
        const d = 12 + ((a + 3 * shift) % 4);
        mix(a, b, d, 16);
        mix(c, d, b, 12);
        mix(a, b, d, 8);
        mix(c, d, b, 7);
      }
    }
    return new Uint8Array(words.map((word, index) => word + start[index]).buffer);
  }

  let unused = new Uint8Array();

  function fill(bytes) {
    for (let filled = 0; filled < bytes.length; ) {
      if (unused.length === 0) unused = nextBlock();
      const taken = unused.subarray(0, bytes.length - filled);
      bytes.set(taken, filled);
      unused = unused.subarray(taken.length);
      filled += taken.length;
    }
    return bytes;
  }

  function getRandomValues(array) {
    if (!ArrayBuffer.isView(array) || !/int/i.test(array[Symbol.toStringTag])) {
      throw new DOMException("getRandomValues needs a typed array of integers", "TypeMismatchError");
    }
    if (array.byteLength > 65536) {
      throw new DOMException("getRandomValues fills at most 65,536 bytes", "QuotaExceededError");
    }
    fill(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return array;
  }

  function randomUUID() {
    const bytes = fill(new Uint8Array(16));
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  return { crypto: { getRandomValues, randomUUID } };
};
