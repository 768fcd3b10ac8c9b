// `node:util/types`.
import { core } from "ext:core/mod.js";
import { CryptoKey } from "../../crypto/crypto-key.ts";

type Check = (value: unknown) => boolean;

const ENGINE_CHECKS =
  "AnyArrayBuffer ArgumentsObject ArrayBuffer ArrayBufferView AsyncFunction BigIntObject BooleanObject BoxedPrimitive " +
  "DataView Date GeneratorFunction GeneratorObject Map MapIterator ModuleNamespaceObject NativeError NumberObject " +
  "Promise Proxy RegExp Set SetIterator SharedArrayBuffer StringObject SymbolObject TypedArray WeakMap WeakSet";
const ELEMENTS = "BigInt64 BigUint64 Float16 Float32 Float64 Int8 Int16 Int32 Uint8 Uint8Clamped Uint16 Uint32";

const typedArrayName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Uint8Array.prototype),
  Symbol.toStringTag,
)!.get!;

const types: Record<string, Check> = {
  isCryptoKey: (value) => value instanceof CryptoKey,
  isExternal: () => false,
  isKeyObject: (value) =>
    typeof value === "object" && value !== null && Reflect.get(value, Symbol.toStringTag) === "KeyObject",
};
for (const name of ENGINE_CHECKS.split(" ")) {
  // Neither `core` nor its ops may be passed to anything, since Workers code has had time to patch `Reflect`.
  const check = (core as object as Record<string, Check>)[`is${name}`];
  types[`is${name}`] = (value) => check(value);
}
for (const name of ELEMENTS.split(" "))
  types[`is${name}Array`] = (value) => typedArrayName.call(value) === `${name}Array`;

export default types;
