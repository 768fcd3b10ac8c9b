// A buffer's `read…` and `write…` methods.
import { type CodedError, invalidArgType, nodeError, outOfRange } from "../errors.ts";
import { validateInteger } from "../validators.ts";

export function outOfBounds(name?: string): CodedError {
  const message = name ? `"${name}" is outside of buffer bounds` : "Attempt to access memory outside buffer bounds";
  return nodeError("ERR_BUFFER_OUT_OF_BOUNDS", message, RangeError);
}

function refuse(value: number, max: number, name = "offset"): never {
  if (Math.floor(value) !== value) throw outOfRange(name, "an integer", value);
  if (max < 0) throw outOfBounds();
  throw outOfRange(name, `>= ${name === "offset" ? 0 : 1} and <= ${max}`, value);
}

function checkRoom(bytes: Uint8Array, offset: number, size: number): void {
  if (typeof offset === "number" && bytes[offset] !== undefined && bytes[offset + size - 1] !== undefined) return;
  validateInteger(offset, "offset", 0, bytes.length);
  refuse(offset, bytes.length - size);
}

function checkSize(size: number): void {
  if (!Number.isInteger(size) || size < 1 || size > 6) refuse(size, 6, "byteLength");
}

function refuseValue(value: number | bigint, size: number, signed: boolean): never {
  const [bits, n] = [size * 8 - +signed, size === 8 ? "n" : ""];
  if (size <= 4) throw outOfRange("value", `>= ${signed ? -(2 ** bits) : 0} and <= ${2 ** bits - 1}`, value);
  const range = signed ? `>= -(2${n} ** ${bits}${n}) and < 2 ** ${bits}${n}` : `>= 0${n} and < 2${n} ** ${bits}${n}`;
  throw outOfRange("value", range, value);
}

/** 256 to the power of the index. */
const SPANS = Array.from({ length: 7 }, (_, size) => 256 ** size);

function readInteger(bytes: Uint8Array, offset: number, size: number, signed: boolean, little: boolean): number {
  checkRoom(bytes, offset, size);
  let value = 0;
  for (let i = 0; i < size; i++) value = value * 256 + bytes[offset + (little ? size - 1 - i : i)];
  return signed && value * 2 >= SPANS[size] ? value - SPANS[size] : value;
}

function writeInteger(
  bytes: Uint8Array,
  value: number,
  offset: number,
  size: number,
  signed: boolean,
  little: boolean,
): number {
  const limit = signed ? SPANS[size] / 2 : SPANS[size];
  if (value > limit - 1 || value < (signed ? -limit : 0)) refuseValue(value, size, signed);
  checkRoom(bytes, offset, size);
  let rest = Math.trunc(value);
  for (let i = 0; i < size; i++, rest = Math.floor(rest / 256)) bytes[offset + (little ? i : size - 1 - i)] = rest;
  return offset + size;
}

// The wider types pass through here, since a `DataView` for each call would cost more than the copy.
const scratch = new Uint8Array(8);
const view = new DataView(scratch.buffer);

function load(bytes: Uint8Array, offset: number, size: number): DataView {
  checkRoom(bytes, offset, size);
  for (let i = 0; i < size; i++) scratch[i] = bytes[offset + i];
  return view;
}

function store(bytes: Uint8Array, offset: number, size: number): number {
  checkRoom(bytes, offset, size);
  for (let i = 0; i < size; i++) bytes[offset + i] = scratch[i];
  return offset + size;
}

type Methods = Record<string, (...values: never[]) => unknown> & ThisType<Uint8Array>;

export const numberMethods: Methods = {};

function add(methods: Methods): void {
  for (const [name, method] of Object.entries(methods)) {
    numberMethods[name] = numberMethods[name.replace("UInt", "Uint")] = method;
  }
}

for (const order of ["LE", "BE"]) {
  const little = order === "LE";
  for (const type of ["UInt", "Int"]) {
    const signed = type === "Int";
    for (const size of [1, 2, 4]) {
      const suffix = `${type}${size * 8}${size === 1 ? "" : order}`;
      add({
        [`read${suffix}`](offset = 0) {
          return readInteger(this, offset, size, signed, little);
        },
        [`write${suffix}`](value: number, offset = 0) {
          return writeInteger(this, +value, offset, size, signed, little);
        },
      });
    }
    add({
      [`read${type}${order}`](offset: number, size: number) {
        if (offset === undefined) throw invalidArgType("offset", "number", offset);
        checkSize(size);
        return readInteger(this, offset, size, signed, little);
      },
      [`write${type}${order}`](value: number, offset: number, size: number) {
        checkSize(size);
        return writeInteger(this, +value, offset, size, signed, little);
      },
      [`readBig${type}64${order}`](offset = 0) {
        return load(this, offset, 8)[signed ? "getBigInt64" : "getBigUint64"](0, little);
      },
      [`writeBig${type}64${order}`](value: bigint, offset = 0) {
        if (typeof value !== "bigint") throw invalidArgType("value", "bigint", value);
        if ((signed ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value)) !== value) refuseValue(value, 8, signed);
        view.setBigUint64(0, value, little);
        return store(this, offset, 8);
      },
    });
  }
  add({
    [`readFloat${order}`](offset = 0) {
      return load(this, offset, 4).getFloat32(0, little);
    },
    [`readDouble${order}`](offset = 0) {
      return load(this, offset, 8).getFloat64(0, little);
    },
    [`writeFloat${order}`](value: number, offset = 0) {
      view.setFloat32(0, value, little);
      return store(this, offset, 4);
    },
    [`writeDouble${order}`](value: number, offset = 0) {
      view.setFloat64(0, value, little);
      return store(this, offset, 8);
    },
  });
}
