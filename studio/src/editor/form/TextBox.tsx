import { type ChangeEvent, type KeyboardEvent, useState } from "react";
import type { Json } from "../../json";
import type { ControlAttributes } from "./context";
import type { Notation } from "./notation";

interface Props extends ControlAttributes {
  notation: Notation;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  placeholder?: string;
  className?: string;
  isOneLine?: boolean;
  /** Makes it one line that reports on Enter or on leaving, rather than on each key. */
  waitsForBlur?: boolean;
}

export function TextBox({ notation, value, onChange, isOneLine, waitsForBlur, ...attributes }: Props) {
  // What was typed stays as it was typed, until the value changes from outside.
  const [typed, setTyped] = useState<{ text: string; standsFor: Json | undefined }>();
  const isTyping = typed !== undefined && typed.standsFor === value;
  const text = isTyping ? typed.text : value === undefined ? "" : notation.write(value);
  const read = (written: string) => (written ? notation.read(written) : undefined);

  function type({ target }: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) {
    const standsFor = waitsForBlur ? value : read(target.value);
    setTyped({ text: target.value, standsFor });
    if (standsFor !== value) onChange(standsFor);
  }

  function finish() {
    if (isTyping && read(text) !== value) onChange(read(text));
    setTyped(undefined);
  }

  const shared = { ...attributes, value: text, onChange: type, spellCheck: false, autoCapitalize: "off", autoComplete: "off" };
  if (!waitsForBlur) return isOneLine ? <input {...shared} /> : <textarea {...shared} rows={1} />;
  return <input {...shared} onBlur={finish} onKeyDown={(event: KeyboardEvent) => event.key === "Enter" && finish()} />;
}
