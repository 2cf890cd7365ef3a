// Whether an answer's body is JSON, text or bytes.

import { base64 } from "./digests.ts";
import type { Value } from "./host.ts";
import { parseJson } from "./values.ts";

const TEXT_TYPE = /^text\/|[/+-](xml|javascript|ecmascript|yaml|csv|sql|urlencoded)$/;
const BINARY_TYPE = /^(image|audio|video|font)\/|[/+-](pdf|zip|gzip|tar|wasm|protobuf)$/;
// In turn: an escaped backslash, a whole surrogate pair, and half of one.
const ESCAPES = /\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][\da-f]{2})/gi;

export function jsonOrUndefined(text: string): Value {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Those to try in turn. Some servers add a charset to every answer, so only text is taken at its word. */
function encodingsOf(mediaType: string, charset: string): string[] {
  if (mediaType.includes("json")) return ["utf-8", charset];
  if (TEXT_TYPE.test(mediaType)) return [charset];
  if (BINARY_TYPE.test(mediaType)) return [];
  return ["utf-8"];
}

function readings(bytes: Uint8Array, encodings: string[]): string[] {
  return [...new Set(encodings)].flatMap((encoding) => {
    try {
      return [new TextDecoder(encoding, { fatal: true, ignoreBOM: false }).decode(bytes)];
    } catch {
      return [];
    }
  });
}

/** UTF-8 cannot store half of a surrogate pair, so it becomes U+FFFD. */
const wellFormed = (json: string) => json.replace(ESCAPES, (escape, half) => (half ? "\ufffd" : escape));

export function readBody(bytes: Uint8Array, contentType: string): { body: Value; encoding?: string } {
  const mediaType = contentType.split(";")[0].trim().toLowerCase();
  const charset = /charset="?([\w-]+)/i.exec(contentType)?.[1] ?? "utf-8";
  const texts = readings(bytes, encodingsOf(mediaType, charset));
  if (!texts.length) return { body: base64(bytes), encoding: "base64" };
  if (mediaType.includes("json")) {
    for (const text of texts) {
      const body = jsonOrUndefined(wellFormed(text));
      if (body !== undefined) return { body };
    }
  }
  return { body: texts[0] };
}
