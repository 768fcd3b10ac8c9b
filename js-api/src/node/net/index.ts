// `node:net`.
import { invalidArgValue, unimplemented } from "../errors.ts";
import { validateInteger } from "../validators.ts";
import { normalizeArguments, Socket } from "./socket.ts";

export { BlockList, isIP, isIPv4, isIPv6, SocketAddress } from "./addresses.ts";
export { createServer, Server } from "./server.ts";
export { connect as createConnection, normalizeArguments as _normalizeArgs, Socket, Socket as Stream };

export function connect(...values: unknown[]): Socket {
  const [options, listener] = normalizeArguments(values);
  const socket = new Socket(options);
  if (options.timeout) socket.setTimeout(options.timeout);
  return socket.connect(options, listener);
}

export const { BoundSocket } = unimplemented("", "BoundSocket");

export function getDefaultAutoSelectFamily(): boolean {
  return false;
}

export function setDefaultAutoSelectFamily(value: unknown): void {
  if (value) throw invalidArgValue("val", value);
}

const MIN_ATTEMPT_MS = 10;
let attemptMs = MIN_ATTEMPT_MS;

export function getDefaultAutoSelectFamilyAttemptTimeout(): number {
  return attemptMs;
}

export function setDefaultAutoSelectFamilyAttemptTimeout(value: unknown): void {
  validateInteger(value, "val", 1, 2 ** 31 - 1);
  attemptMs = Math.max(value, MIN_ATTEMPT_MS);
}
