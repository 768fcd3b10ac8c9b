// Reads algorithms and JSON Web Keys once, into plain records, with the errors of workerd's bindings.
import { core } from "ext:core/mod.js";
import { fieldError, isObject, parameterError, raise, toUsvString } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { type Bytes, viewBytes } from "../web/bytes.ts";
import { type Key, keyOf } from "./crypto-key.ts";

/** Every member that some algorithm takes. */
export interface Params {
  name: string;
  hash?: string;
  iv?: Bytes;
  additionalData?: Bytes;
  tagLength?: number;
  counter?: Bytes;
  length?: number;
  label?: Bytes;
  saltLength?: number;
  modulusLength?: number;
  publicExponent?: Bytes;
  namedCurve?: string;
  salt?: Bytes;
  iterations?: number;
  public?: Key;
  info?: Bytes;
}

const JWK_NUMBERS = ["x", "y", "d", "n", "e", "p", "q", "dp", "dq", "qi"] as const;
export type JwkNumber = (typeof JWK_NUMBERS)[number];

export interface JsonWebKey extends Partial<Record<JwkNumber | "use" | "alg" | "crv" | "k", string>> {
  kty: string;
  key_ops?: string[];
  ext?: boolean;
  oth?: unknown[];
}

/** A type's name in errors, and its conversion, which gives undefined for a value of another type. */
type FieldType = readonly [name: string, convert: (value: unknown) => unknown];

export interface Dictionary<Fields> {
  readonly name: string;
  readonly required: keyof Fields;
  readonly fields: readonly (readonly [keyof Fields & string, FieldType])[];
}

const MAX_INT = 2 ** 31 - 1;

export function toInt(value: unknown): number {
  const number = +(value as number);
  if (!Number.isFinite(number)) return 0;
  if (number > MAX_INT || number < -MAX_INT - 1) {
    throw new TypeError(`Value out of range. Must be between ${-MAX_INT - 1} and ${MAX_INT} (inclusive).`);
  }
  return number | 0;
}

/** A view of shared memory will do, but not a `SharedArrayBuffer` itself. */
export function toBytes(value: unknown): Bytes | undefined {
  return ArrayBuffer.isView(value) || core.isArrayBuffer(value) ? viewBytes(value) : undefined;
}

const toStrings = (value: unknown): string[] | undefined =>
  Array.isArray(value) ? Array.from(value, toUsvString) : undefined;

const STRING: FieldType = ["string", toUsvString];
const INT: FieldType = ["integer", toInt];
const BYTES: FieldType = ["BufferSource", toBytes];
const HASH: FieldType = ["string or HashAlgorithm", (value) => toParams(value, HASH_ALGORITHM).name];

function algorithm(name: string, fields: Partial<Record<keyof Params, FieldType>>): Dictionary<Params> {
  return { name, required: "name", fields: Object.entries({ name: STRING, ...fields }) as [keyof Params, FieldType][] };
}

export const HASH_ALGORITHM = algorithm("HashAlgorithm", {});
export const ENCRYPT_ALGORITHM = algorithm("EncryptAlgorithm", {
  iv: BYTES,
  additionalData: BYTES,
  tagLength: INT,
  counter: BYTES,
  length: INT,
  label: BYTES,
});
export const SIGN_ALGORITHM = algorithm("SignAlgorithm", { hash: HASH, saltLength: INT });
export const GENERATE_ALGORITHM = algorithm("GenerateKeyAlgorithm", {
  hash: HASH,
  modulusLength: INT,
  publicExponent: BYTES,
  length: INT,
  namedCurve: STRING,
});
export const IMPORT_ALGORITHM = algorithm("ImportKeyAlgorithm", { hash: HASH, length: INT, namedCurve: STRING });
export const DERIVE_ALGORITHM = algorithm("DeriveKeyAlgorithm", {
  salt: BYTES,
  iterations: INT,
  hash: HASH,
  public: ["CryptoKey", keyOf],
  info: BYTES,
});

const JSON_WEB_KEY: Dictionary<JsonWebKey> = {
  name: "JsonWebKey",
  required: "kty",
  fields: [
    ["kty", STRING],
    ["use", STRING],
    ["key_ops", ["Array", toStrings]],
    ["alg", STRING],
    ["ext", ["boolean", Boolean]],
    ["crv", STRING],
    ...JWK_NUMBERS.map((name) => [name, STRING] as const),
    ["oth", ["Array", (value) => (Array.isArray(value) ? value : undefined)]],
    ["k", STRING],
  ],
};

function read<Fields>(source: unknown, { name, required, fields }: Dictionary<Fields>): Fields {
  if (source === undefined || source === null) {
    throw new TypeError(`Cannot initialize ${name} with required members from an undefined or null value.`);
  }
  const record: Record<string, unknown> = {};
  for (let i = 0; i < fields.length; i++) {
    const field = fields[i][0];
    const value = (source as Record<string, unknown>)[field];
    if (value === undefined && field !== required) continue;
    const type = fields[i][1];
    record[field] = type[1](value) ?? raise(fieldError(name, field, type[0]));
  }
  return record as Fields;
}

export function isScalar(value: unknown): boolean {
  return value !== undefined && value !== null && !isObject(value);
}

export function toParams(value: unknown, dictionary: Dictionary<Params>): Params {
  return isScalar(value) ? { name: toUsvString(value) } : read(value, dictionary);
}

export function toJsonWebKey(value: unknown): JsonWebKey {
  return read(value, JSON_WEB_KEY);
}

/** `members` in the order of `names`. With `enable_fast_jsg_struct`, the missing ones are there too, as undefined. */
export function asStruct<Members extends object>(names: readonly string[], members: Members): Members {
  const entries = names.map((name) => [name, Reflect.get(members, name)]);
  return Object.fromEntries(entries.filter(([, value]) => flags.enable_fast_jsg_struct || value !== undefined));
}

const EXPORTED_JWK_MEMBERS = [...JSON_WEB_KEY.fields.map(([name]) => name), "pub", "priv"];

export function exportedJwk(members: JsonWebKey): JsonWebKey {
  return asStruct(EXPORTED_JWK_MEMBERS, members);
}

export function bytesArgument(value: unknown, method: string, position: number): Bytes {
  return toBytes(value) ?? raise(parameterError("SubtleCrypto", method, position, BYTES[0]));
}

export function keyArgument(value: unknown, method: string, position: number): Key {
  return keyOf(value) ?? raise(parameterError("SubtleCrypto", method, position, "CryptoKey"));
}

export function usagesArgument(value: unknown, method: string, position: number): string[] {
  return toStrings(value) ?? raise(parameterError("SubtleCrypto", method, position, "Array"));
}
