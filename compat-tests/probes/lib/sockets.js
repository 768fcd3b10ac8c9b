// For the areas in which the Worker is its own WebSocket client.
import { until } from "./probe.js";

export const UPGRADE = { headers: { Upgrade: "websocket" } };
export const pair = () => Object.values(new WebSocketPair());
export const upgraded = (webSocket, headers) => new Response(null, { status: 101, webSocket, headers });
export const connect = async (stub, path = "", options) => listen((await stub.fetch(`http://object/${path}`, UPGRADE)).webSocket, options);

/** Collects a socket's events; take(n) waits for n of them. */
export function watch(ws) {
  const events = [];
  ws.binaryType = "arraybuffer";
  ws.addEventListener("open", () => events.push({ open: ws.readyState }));
  ws.addEventListener("message", ({ data }) => events.push(data));
  ws.addEventListener("error", ({ message, error }) => events.push({ message, error, readyState: ws.readyState }));
  ws.addEventListener("close", ({ code, reason, wasClean }) => events.push({ code, reason, wasClean, readyState: ws.readyState }));
  return { ws, events, take: (n, ms = 5000) => until(() => events.length >= n, ms).then(() => [...events]) };
}

export function listen(ws, options) {
  ws.accept(options);
  return watch(ws);
}
