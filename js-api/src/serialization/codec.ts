// Whole values to and from bytes, for storage, RPC and thrown errors.
import { flags } from "../core/flags.ts";
import type { Payload } from "../core/protocol.ts";
import { latin1At } from "./byte-reader.ts";
import { type ByteWriter, LOOP_CHARS } from "./byte-writer.ts";
import { Tag, VERSION } from "./format.ts";
import { dataCloneError, ops } from "./intrinsics.ts";
import { ValueReader } from "./value-reader.ts";
import { ValueWriter, type WritePolicy } from "./value-writer.ts";

/** Up to this size a payload travels as a string, a byte to a character, which costs less than a buffer. */
const TEXT_PAYLOAD_BYTES = 512;

const FLATTEN: WritePolicy = { flattensInstances: true };

// Both are taken while in use, because a getter or `revive` may serialize something else.
let idleWriter: ValueWriter | undefined;
let idleBytes: Uint8Array | undefined;

export function write<Result>(
  value: unknown,
  policy: WritePolicy,
  versioned: boolean,
  finish: (writer: ValueWriter) => Result,
): Result {
  const writer = idleWriter ?? new ValueWriter();
  idleWriter = undefined;
  let result: Result;
  try {
    if (versioned) writer.tagged(Tag.Version, VERSION);
    writer.root(value, policy);
    result = finish(writer);
  } finally {
    writer.clear();
    idleWriter = writer;
  }
  return result;
}

function toBytes(writer: ValueWriter): Uint8Array<ArrayBuffer> {
  return writer.take();
}

function toPayload(writer: ValueWriter): Payload {
  return writer.length > TEXT_PAYLOAD_BYTES ? writer.take() : latin1At(writer.bytes, 0, writer.length);
}

function readPayload(payload: Payload, revive?: (external: unknown) => unknown): unknown {
  if (payload === undefined) return undefined;
  if (typeof payload !== "string") return new ValueReader(payload, payload.length, false, revive).value();
  const bytes = idleBytes ?? new Uint8Array(TEXT_PAYLOAD_BYTES);
  idleBytes = undefined;
  if (payload.length > LOOP_CHARS) ops.op_latin1_write(payload, bytes, 0);
  else for (let i = 0; i < payload.length; i++) bytes[i] = payload.charCodeAt(i);
  const value = new ValueReader(bytes, payload.length, false, revive, payload).value();
  idleBytes = bytes;
  return value;
}

/** The bytes that workerd would store. The result may be a view of a larger buffer. */
export function serializeForStorage(value: unknown): Uint8Array<ArrayBuffer> {
  return write(value, FLATTEN, true, toBytes);
}

/** Bytes that stock V8 reads. */
export function serializeForNode(value: unknown): Uint8Array<ArrayBuffer> {
  return write(value, { ...FLATTEN, writesV8Errors: true }, true, toBytes);
}

export function appendForStorage(target: ByteWriter, value: unknown): void {
  write(value, FLATTEN, true, (writer) => target.raw(writer.written()));
}

/** The result shares no memory with `bytes`. */
export function deserializeFromStorage(bytes: Uint8Array, start = 0, end = bytes.length): unknown {
  const reader = new ValueReader(bytes, end, true);
  reader.offset = start;
  if (reader.byte() !== Tag.Version || reader.varint() !== VERSION) {
    throw dataCloneError("Unable to deserialize cloned data due to invalid or unsupported version.");
  }
  return reader.value();
}

/**
 * `replace` is asked once about each function, proxy and object that is neither plain data nor a standard type. What
 * it returns is serialized in turn, so it may hold more such objects. Those that it declines are refused, unless they
 * are of an API class that can be cloned.
 */
export function serializeForRpc<External>(value: unknown, replace: (value: object) => External | undefined): Payload {
  return value === undefined ? undefined : write(value, { flattensInstances: false, replace }, false, toPayload);
}

/** `revive` gets each result of `replace`, inner ones first. */
export function deserializeFromRpc<External>(payload: Payload, revive: (external: External) => unknown): unknown {
  return readPayload(payload, revive as (external: unknown) => unknown);
}

/** The size that counts against the limit on an RPC message. */
export function payloadBytes(payload: Payload): number {
  return payload === undefined ? 0 : payload.length;
}

/** A thrown object with its name, cause and own properties; undefined when only its description can be sent. */
export function serializeThrown(thrown: unknown): Payload {
  if (!flags.enhanced_error_serialization || typeof thrown !== "object" || thrown === null) return undefined;
  try {
    return write(thrown, FLATTEN, false, toPayload);
  } catch {
    return undefined;
  }
}

/** The object that `serializeThrown` was given, with the receiver's stack; undefined to fall back on the description. */
export function deserializeThrown(payload: Payload): object | undefined {
  try {
    return readPayload(payload) as object | undefined;
  } catch {
    return undefined;
  }
}
