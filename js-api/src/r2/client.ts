// The calls to one bucket's object, and the values that go with them.
import { sendBody } from "../bodies/sending.ts";
import { toTransit } from "../bodies/transit.ts";
import { type BuiltinObject, builtinObject } from "../builtin-classes/object.ts";
import { isObject, parameterError } from "../core/conversions.ts";
import { conceal } from "../core/guard.ts";
import { log, LogLevel } from "../core/log.ts";
import { settings } from "../worker/settings.ts";
import type { Arguments } from "../storage/arguments.ts";
import { BodySource } from "../transport/body-source.ts";
import type { Content } from "../transport/chunks.ts";
import { blobBytes, isBlob } from "../web/blob.ts";
import { type Bytes, copyBytes, isBufferSource } from "../web/bytes.ts";
import { encodeWtf8 } from "../web/encoding.ts";
import { expectedLength, isReadableStream, type ReadableStream } from "../web/streams/index.ts";
import type { CustomerKey, Refused } from "./wire.ts";

export type Value = Content | ReadableStream;

export const VALUE_TYPE = "JsReadableStream or ArrayBuffer or ArrayBufferView or string or Blob";

export function toValue(given: Arguments, position: number): Value {
  const value = given.values[position - 1];
  if (typeof value === "string") return value.isWellFormed() ? value : (encodeWtf8(value) as Bytes);
  if (isBufferSource(value)) return copyBytes(value);
  if (isBlob(value)) return blobBytes(value);
  if (isReadableStream(value)) return value;
  throw parameterError(given.owner, given.method, position, VALUE_TYPE);
}

let hasWarnedOfKeys = false;

/** `wrangler dev` ignores the key, and a project that is developed there may rely on that. */
export function keyForWriting(customerKey: CustomerKey): CustomerKey {
  if (customerKey === undefined || !settings.triggers.development) return customerKey;
  if (!hasWarnedOfKeys) log(LogLevel.Warn, "R2's ssecKey has no effect under `dev`: the object is stored unencrypted, and can be read without the key. `serve` encrypts it.");
  hasWarnedOfKeys = true;
  return undefined;
}

const isRefused = (result: unknown): result is Refused => isObject(result) && "refused" in result;

export class Client {
  readonly #object: BuiltinObject;

  constructor(bucket: string) {
    this.#object = builtinObject("R2Bucket", bucket);
  }

  /** The bucket's methods have the names that workerd's errors give them. */
  async call<Result>(method: string, ...parameters: unknown[]): Promise<Result> {
    const result = await this.#object.call<Result | Refused>(method, ...parameters);
    if (isRefused(result)) throw new Error(result.refused === "" ? "Network connection lost." : `${method}: ${result.refused}`);
    return result;
  }

  /** A stream that fails rejects the call with its own error. */
  send<Result>(method: string, value: Value, ...parameters: unknown[]): Promise<Result> {
    if (typeof value === "string" || ArrayBuffer.isView(value)) return this.call(method, toTransit(value), ...parameters);
    if (expectedLength(value) === undefined && !value.locked) {
      throw new TypeError("Provided readable stream must have a known length (request/response body or readable half of FixedLengthStream)");
    }
    return sendBody(BodySource.ofStream(value).take(), (body) => this.call(method, body, ...parameters));
  }
}
conceal(Client);
