// A stored value as JSON for an operator. What JSON cannot hold exactly becomes an object with a `$type`.
import { inspect } from "../../web/inspect.ts";
import { deserializeFromStorage } from "../index.ts";

/** A level may take three in JSON, and parsers have their limits. */
const MAX_DEPTH = 32;
const MAX_TEXT_CHARS = 500;

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
type Path = (string | number)[];

export type Described = { text: string; value: Json } | { error: string };

export function describeStored(hex: string): Described {
  try {
    const value = deserializeFromStorage(Uint8Array.fromHex(hex));
    const text = (typeof value === "string" ? JSON.stringify(value.slice(0, MAX_TEXT_CHARS)) : inspect(value)).replace(/\n\s*/g, " ");
    const shown = text.length > MAX_TEXT_CHARS ? `${text.slice(0, MAX_TEXT_CHARS)}…` : text;
    return { text: shown.toWellFormed(), value: toJson(value, [], new Map()) };
  } catch (error) {
    return { error: (error as Error).message.toWellFormed() };
  }
}

function toJson(value: unknown, path: Path, seen: Map<object, Path>): Json {
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value === "bigint") return { $type: "BigInt", value: `${value}` };
  if (Object.is(value, -0)) return { $type: "Number", value: "-0" };
  if (typeof value === "number") return Number.isFinite(value) ? value : { $type: "Number", value: `${value}` };
  if (typeof value !== "object") return { $type: "undefined" };
  const first = seen.get(value);
  if (first !== undefined) return { $type: "Reference", path: first };
  if (path.length >= MAX_DEPTH) return { $type: "TooDeep" };
  seen.set(value, path);
  return objectToJson(value, (inner, step) => toJson(inner, [...path, step], seen));
}

function objectToJson(value: object, inner: (value: unknown, step: string | number) => Json): Json {
  const $type = Object.prototype.toString.call(value).slice("[object ".length, -1);
  const pairs = (entries: Iterable<[unknown, unknown]>): Json => ({
    $type,
    entries: Array.from(entries, ([key, item], place) => [inner(key, place), inner(item, typeof key === "string" ? key.toWellFormed() : place)]),
  });
  if (value instanceof ArrayBuffer) return { $type, hex: new Uint8Array(value).toHex() };
  if (ArrayBuffer.isView(value)) return { $type, hex: new Uint8Array(value.buffer, value.byteOffset, value.byteLength).toHex() };
  if (value instanceof Map || $type === "Headers") return pairs(value as Map<unknown, unknown>);
  if (value instanceof Set) return { $type, values: Array.from(value, inner) };
  if (value instanceof Date) return { $type, value: Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString() };
  if (value instanceof Error) return { $type: "Error", name: inner(value.name, "name"), message: inner(value.message, "message") };
  if (["RegExp", "String", "Number", "Boolean", "BigInt"].includes($type)) return { $type, value: (value as RegExp).toString().toWellFormed() };
  if ($type !== "Object" && $type !== "Array") return { $type };
  const entries = Object.entries(value);
  if (Array.isArray(value)) {
    return entries.length === value.length && entries.every(([key], place) => key === `${place}`) ? value.map(inner) : pairs([...entries, ["length", value.length]]);
  }
  if (entries.some(([key]) => key === "$type" || !key.isWellFormed())) return pairs(entries);
  return Object.fromEntries(entries.map(([key, item]) => [key, inner(item, key)]));
}
