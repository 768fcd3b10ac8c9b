// Errors in both layouts: V8's, and workerd's (`enhanced_error_serialization`), which keeps own properties.
import { malformed } from "./byte-reader.ts";
import { HostTag, Tag } from "./format.ts";
import { createProperty, dataCloneError, ops } from "./intrinsics.ts";
import type { ValueReader } from "./value-reader.ts";
import type { ValueWriter } from "./value-writer.ts";

type ErrorClass = new (message?: string) => Error;

const V8_CLASSES = new Map<number, ErrorClass>([
  [0x45, EvalError],
  [0x52, RangeError],
  [0x46, ReferenceError],
  [0x53, SyntaxError],
  [0x54, TypeError],
  [0x55, URIError],
]);

const enum Field {
  Message = 0x6d,
  Stack = 0x73,
  Cause = 0x63,
  End = 0x2e,
}

export function writeV8Error(error: Error, writer: ValueWriter): void {
  const message = Object.getOwnPropertyDescriptor(error, "message");
  const cause = Object.getOwnPropertyDescriptor(error, "cause");
  const name = `${error.name}`;
  writer.byte(Tag.Error);
  for (const [tag, type] of V8_CLASSES) if (type.name === name) writer.byte(tag);
  const writeField = (field: Field, value: unknown): void => {
    writer.byte(field);
    writer.value(value);
  };
  if (message && "value" in message) writeField(Field.Message, `${message.value}`);
  const { stack } = error;
  if (typeof stack === "string") writeField(Field.Stack, stack);
  if (cause && "value" in cause) writeField(Field.Cause, cause.value);
  writer.byte(Field.End);
}

export function readV8Error(reader: ValueReader): Error {
  const type = V8_CLASSES.get(reader.peek());
  if (type) reader.byte();
  const has = (field: Field): boolean => reader.peek() === field && reader.byte() === field;
  const error = reader.remember(new (type ?? Error)(has(Field.Message) ? reader.string() : undefined));
  error.stack = has(Field.Stack) ? reader.string() : undefined;
  if (has(Field.Cause)) createProperty(error, "cause", reader.value(), false);
  if (!has(Field.End)) throw malformed();
  return error;
}

function wasmError(name: string): (message: string) => Error {
  return (message) => new (Reflect.get(Reflect.get(globalThis, "WebAssembly"), name) as ErrorClass)(message);
}

/** An error of a class whose constructor takes more than a message. */
function bareError(name: string): (message: string) => Error {
  return (message) => Reflect.construct(Error, [message], Reflect.get(globalThis, name));
}

/** A class's number is its place here, from 1. With 0, the name follows. */
const HOST_CLASSES: readonly (readonly [name: string, create: (message: string) => Error])[] = [
  ["Error", Error],
  ["TypeError", TypeError],
  ["RangeError", RangeError],
  ["ReferenceError", ReferenceError],
  ["SyntaxError", SyntaxError],
  ["WasmCompileError", wasmError("CompileError")],
  ["WasmLinkError", wasmError("LinkError")],
  ["WasmRuntimeError", wasmError("RuntimeError")],
  ["WasmSuspendError", wasmError("SuspendError")],
  ["EvalError", EvalError],
  ["URIError", URIError],
  ["AggregateError", bareError("AggregateError")],
  ["SuppressedError", bareError("SuppressedError")],
];

export function writeHostError(error: Error, writer: ValueWriter): void {
  const { name } = error;
  const nameText = `${name}`;
  const number = HOST_CLASSES.findIndex(([known]) => known === nameText) + 1;
  writer.tagged(Tag.Host, HostTag.Error);
  writer.varint(number);
  if (number === 0) writer.value(name);
  writer.value(error.message);
  const properties: Record<string, unknown> = {};
  for (const key of ops.op_named_keys(error, false)) {
    if (key !== "name" && key !== "message") createProperty(properties, key, Reflect.get(error, key));
  }
  writer.value(properties);
}

export function readHostError(reader: ValueReader, id: number): Error {
  const number = reader.varint();
  const name = number === 0 ? reader.value() : undefined;
  const message = reader.value();
  if (typeof message !== "string") throw dataCloneError("Deserialization failed: error message is not a string");
  const error = reader.remember((HOST_CLASSES[number - 1]?.[1] ?? Error)(message), id);
  if (number === 0) createProperty(error, "name", name);
  for (const [key, value] of Object.entries(reader.value() ?? {})) {
    if (key !== "stack" || reader.keepsStacks) createProperty(error, key, value);
  }
  return error;
}
