// `node:https`. Its server is `node:http`'s, since TLS ends before a Worker sees a request.
import type { Options } from "../socket.ts";
import { GLOBAL_AGENT_OPTIONS, Agent as PlainAgent } from "./agent.ts";
import { ClientRequest, readRequestArguments } from "./client.ts";

export { createServer, Server } from "./server.ts";

export class Agent extends PlainAgent {
  constructor(options?: Options) {
    super({ defaultPort: 443, protocol: "https:", ...options });
  }
}

export const globalAgent = new Agent(GLOBAL_AGENT_OPTIONS);

export function request(...values: unknown[]): ClientRequest {
  const [options, listener] = readRequestArguments(values);
  return new ClientRequest({ ...options, _defaultAgent: globalAgent }, listener);
}

export function get(...values: unknown[]): ClientRequest {
  return request(...values).end();
}
