// Sending email through Resend.

import type { Step } from "./attempt.ts";
import { idOf } from "./digests.ts";
import { Fault } from "./errors.ts";
import type { Value } from "./host.ts";
import { request } from "./http.ts";
import { asString, invalid, isBlank } from "./params.ts";
import { PREFIX, VAR_PREFIX } from "./secrets.ts";
import { asText, text } from "./values.ts";

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };

/** A value inside markup stays text. */
export function markup(parts: TemplateStringsArray, ...values: Value[]): string {
  return text(parts, ...values.map((value) => asText(value).replace(/[&<>"']/g, (mark) => ENTITIES[mark])));
}

function addressesIn(to: Value): string[] {
  const addresses: Value[] = [to].flat().map((each) => each?.email ?? each);
  const areSound = addresses.every((each) => typeof each === "string" && each.includes("@"));
  if (!areSound || !addresses.length || addresses.length > 50) {
    throw invalid("to", to, "should be an email address, or a list of up to 50");
  }
  return addresses.map((each) => each.trim());
}

export async function sendEmail(step: Step, params: Record<string, Value>): Promise<Value> {
  const optional = (param: string) => (isBlank(params[param]) ? undefined : asString(params[param], param));
  const orEnv = (param: string, name: string) => {
    const value = optional(param) ?? step.env[name];
    if (value) return value;
    throw new Fault("InvalidParams", `it needs params.${param}, or ${PREFIX}${name} or ${VAR_PREFIX}${name} set`);
  };
  const subject = typeof params.subject === "number" ? String(params.subject) : params.subject;
  if (typeof subject !== "string") throw invalid("subject", subject, "should be text");
  const html = optional("html");
  const email = { from: orEnv("from", "RESEND_FROM"), to: addressesIn(params.to), subject, html };
  const body = { ...email, text: optional("text") ?? (html ? undefined : subject) };
  const answer = await request(
    step,
    {
      url: `${(step.setting("EDGEWISE_RESEND_URL") ?? "https://api.resend.com").replace(/\/+$/, "")}/emails`,
      method: "POST",
      headers: {
        authorization: `Bearer ${orEnv("apiKey", "RESEND_API_KEY")}`,
        // Resend refuses a key that it has seen with another email, which a retry can bring.
        "idempotency-key": `${step.ctx.idempotencyKey}/${await idOf(body)}`,
      },
      body,
    },
    // That conflict means that an earlier attempt is still being sent.
    (refusal) => refusal.includes("concurrent_idempotent_requests"),
  );
  return answer.body;
}
