// `node:http`.
import { unimplemented } from "../../errors.ts";
import { ClientRequest } from "./client.ts";

export { maxHeaderSize, STATUS_CODES } from "unenv/node/internal/http/constants";
export { Agent, globalAgent } from "./agent.ts";
export { methods as METHODS } from "./common.ts";
export { IncomingMessage } from "./incoming.ts";
export { OutgoingMessage, validateHeaderName, validateHeaderValue } from "./outgoing.ts";
export { ServerResponse } from "./response.ts";
export { createServer, Server } from "./server.ts";
export { ClientRequest };

export const { setMaxIdleHTTPParsers, _connectionListener } = unimplemented(
  "",
  "setMaxIdleHTTPParsers _connectionListener",
);
export const { WebSocket, CloseEvent, MessageEvent } = globalThis as Record<string, unknown>;

export function request(...values: unknown[]): ClientRequest {
  return new ClientRequest(...values);
}

export function get(...values: unknown[]): ClientRequest {
  return request(...values).end();
}
