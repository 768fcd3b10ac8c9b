// The address and options of `connect()`, checked in workerd's words.
import { isObject, parameterError } from "../core/conversions.ts";
import { URL } from "../web/url.ts";

export type SecureTransport = "off" | "on" | "starttls";

export interface SocketSettings {
  /** `host:port`, as it was given. */
  readonly address: string;
  readonly secureTransport: SecureTransport;
  readonly allowHalfOpen: boolean;
  readonly highWaterMarkBytes?: number | undefined;
}

const MAX_PORT = 65535;

function missingDictionary(type: string): TypeError {
  return new TypeError(`Cannot initialize ${type} with required members from an undefined or null value.`);
}

function negative(type: string): TypeError {
  return new TypeError(`The value cannot be converted because it is negative and this API expects a positive ${type}.`);
}

function toWholeNumber(value: unknown, type: string): number {
  const number = Number(value);
  if (!Number.isFinite(number)) throw new TypeError("The value cannot be converted because it is not an integer.");
  if (number < 0) throw negative(type);
  return Math.trunc(number);
}

function readAddress(value: unknown): string {
  if (value === undefined || value === null) throw missingDictionary("SocketAddress");
  if (isObject(value)) {
    const hostname = `${Reflect.get(value, "hostname")}`;
    const port = toWholeNumber(Reflect.get(value, "port"), "number");
    if (port > MAX_PORT) throw new TypeError(`Value out of range. Must be less than or equal to ${MAX_PORT}.`);
    return `${hostname}:${port}`;
  }
  const url = URL.parse(`tcp://${value}`);
  if (url === null) throw new TypeError("Specified address could not be parsed.");
  if (url.hostname === "") throw new TypeError("Specified address is missing hostname.");
  if (url.port === "") throw new TypeError("Specified address is missing port.");
  return `${value}`;
}

export function readSettings(owner: string, values: readonly unknown[]): SocketSettings {
  if (values.length === 0) throw parameterError(owner, "connect", 1, "SocketAddress or string");
  const address = readAddress(values[0]);
  const options = values[1] === undefined ? {} : values[1];
  if (options === null) throw missingDictionary("SocketOptions");
  if (!isObject(options)) throw parameterError(owner, "connect", 2, "SocketOptions");
  const { secureTransport = "off", allowHalfOpen, highWaterMark } = options as Record<string, unknown>;
  const highWaterMarkBytes = highWaterMark === undefined ? undefined : toWholeNumber(highWaterMark, "bigint");
  if (!/^[\w.:[\]-]{1,255}$/.test(address)) {
    throw new TypeError("Specified address is empty string, contains unsupported characters or is too long.");
  }
  const transport = `${secureTransport}`;
  if (transport !== "off" && transport !== "on" && transport !== "starttls") {
    throw new TypeError(`Unsupported value in secureTransport socket option: ${transport}`);
  }
  return { address, secureTransport: transport, allowHalfOpen: !!allowHalfOpen, highWaterMarkBytes };
}
