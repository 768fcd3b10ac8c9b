// The engine's own view of standard objects, which a subclass or a patched prototype cannot change.
import { declareOps } from "../core/ops.ts";
import { DOMException } from "../web/dom-exception.ts";

/** In the order of `op_value_kind`. */
export const enum ValueKind {
  Other,
  View,
  Date,
  Map,
  Set,
  ArrayBuffer,
  SharedArrayBuffer,
  Error,
  RegExp,
  NumberObject,
  StringObject,
  BooleanObject,
  BigIntObject,
}

export const ops = declareOps<{
  op_value_kind(value: object): ValueKind;
  /** V8's reason for not cloning a symbol, function or exotic object; null for an ordinary object. Runs no getter. */
  op_clone_refusal(value: unknown): string | null;
  op_constructor_name(value: object): string;
  op_named_keys(value: object, enumerableOnly: boolean): string[];
  op_view_flags(view: ArrayBufferView): number;
  /** Writes nothing and returns false if `text` is not Latin-1. */
  op_latin1_write(text: string, target: Uint8Array, offset: number): boolean;
  op_latin1_read(source: Uint8Array, offset: number, length: number): string;
  op_utf16_write(text: string, target: Uint8Array, offset: number): void;
  op_utf16_read(source: Uint8Array, offset: number, byteLength: number): string;
  op_encoding_encode_into(text: string, target: Uint8Array, counts: Uint32Array): void;
}>();

function method<Result, Rest extends unknown[] = []>(
  run: (...rest: Rest) => Result,
): (self: object, ...rest: Rest) => Result {
  return Function.prototype.call.bind(run);
}

function getter<Result>(prototype: object, name: PropertyKey): (self: object) => Result {
  return method(Object.getOwnPropertyDescriptor(prototype, name)?.get as () => Result);
}

function viewGetters(prototype: object) {
  return {
    buffer: getter<ArrayBufferLike>(prototype, "buffer"),
    byteOffset: getter<number>(prototype, "byteOffset"),
    byteLength: getter<number>(prototype, "byteLength"),
  };
}

const typedArrayPrototype: object = Object.getPrototypeOf(Uint8Array.prototype);

export const typedArrayName = getter<string | undefined>(typedArrayPrototype, Symbol.toStringTag);
export const TYPED_ARRAY = viewGetters(typedArrayPrototype);
export const DATA_VIEW = viewGetters(DataView.prototype);
export const dateValue = method(Date.prototype.getTime);
export const numberValue = method(Number.prototype.valueOf);
export const stringValue = method(String.prototype.valueOf);
export const booleanValue = method(Boolean.prototype.valueOf);
export const bigIntValue = method(BigInt.prototype.valueOf);
export const regExpSource = getter<string>(RegExp.prototype, "source");
export const forEachInMap = method<void, [(value: unknown, key: unknown) => void]>(Map.prototype.forEach);
export const forEachInSet = method<void, [(value: unknown) => void]>(Set.prototype.forEach);

/** `CreateDataProperty`: no setter runs, and `__proto__` is a name like any other. */
export function createProperty(target: object, key: PropertyKey, value: unknown, enumerable = true): void {
  Object.defineProperty(target, key, { value, writable: true, enumerable, configurable: true });
}

export function dataCloneError(message: string): Error {
  return new DOMException(message, "DataCloneError");
}

type Wording = (value: object) => string | undefined;

const ownWordings: Wording[] = [];

/** For values that workerd refuses in words of their own. */
export function defineRefusal(wording: Wording): void {
  ownWordings.push(wording);
}

export function refusal(value: object | symbol): Error {
  const ownWording = typeof value === "symbol" ? undefined : ownWordings.map((word) => word(value)).find(Boolean);
  return dataCloneError(
    ownWording ??
      ops.op_clone_refusal(value) ??
      `Could not serialize object of type "${ops.op_constructor_name(value as object)}". ` +
        "This type does not support serialization.",
  );
}
