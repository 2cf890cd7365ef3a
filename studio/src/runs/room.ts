import { parse } from "../json";
import { bytesOf, session } from "../session";
import type { RunEvent } from "../types";

const RECONNECT_MS = 2000;

function connect(): WebSocket {
  const base64url = btoa(bytesOf(session.get().token ?? "")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws`, ["edgewise", `token.${base64url}`]);
}

/** Delivers each of a run's events once and in order, across lost connections. */
export function openRoom(runId: string, onEvent: (event: RunEvent) => void, onLost: (isLost: boolean) => void) {
  let socket: WebSocket;
  let timer: number | undefined;
  let after = 0;

  function join() {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "join", room: `execution:${runId}`, after }));
  }

  function receive({ data }: MessageEvent<string>) {
    const message = parse<RunEvent | { type: "joined" | "error" }>(data);
    if (message.type === "joined") onLost(false);
    else if (message.type === "error") socket.close();
    else if ("seq" in message && message.seq > after) {
      after = message.seq;
      onEvent(message);
    }
  }

  function open() {
    socket = connect();
    socket.onopen = join;
    socket.onmessage = receive;
    socket.onclose = () => {
      onLost(true);
      timer = setTimeout(open, RECONNECT_MS);
    };
  }

  function close() {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    socket.close();
  }

  open();
  return { join, close };
}
