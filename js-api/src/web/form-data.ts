// `FormData`, and its two encodings.
import { defineInterface, isObject, parameterError, toUsvString } from "../core/conversions.ts";
import { blobBytes, type File, isBlob, isFile, makeFile } from "./blob.ts";
import type { Bytes } from "./bytes.ts";
import { decodeUtf8 } from "./encoding.ts";
import { parseMimeType } from "./mime-type.ts";
import { encodeMultipart, parseMultipart } from "./multipart.ts";
import {
  allValues,
  firstValue,
  iterateByEntries,
  iterateEntries,
  iterateKeys,
  iterateValues,
  type Pair,
  withPairSet,
} from "./pairs.ts";
import { parseUrlEncoded } from "./url-search-params.ts";

export type FormValue = string | File;

function toName(method: string, given: number, name: unknown): string {
  if (given === 0) throw parameterError("FormData", method, 1, "string");
  return toUsvString(name);
}

function toPair(method: string, given: number, name: unknown, value: unknown, filename: unknown): Pair<FormValue> {
  const key = toName(method, given, name);
  if (given < 2) throw parameterError("FormData", method, 2, "File or Blob or string");
  if (!isBlob(value)) return [key, toUsvString(value)];
  if (filename === undefined && isFile(value)) return [key, value];
  return [key, makeFile(blobBytes(value), filename === undefined ? key : `${filename}`, value.type)];
}

export let isFormData: (value: unknown) => value is FormData;
let pairsOf: (form: FormData) => Pair<FormValue>[];

export class FormData {
  #pairs: Pair<FormValue>[] = [];
  declare [Symbol.iterator]: () => IterableIterator<[string, FormValue]>;

  static {
    isFormData = (value): value is FormData => isObject(value) && #pairs in value;
    pairsOf = (form) => form.#pairs;
  }

  append(name: string, value: unknown, filename?: string): void {
    this.#pairs.push(toPair("append", arguments.length, name, value, filename));
  }

  delete(name: string): void {
    const key = toName("delete", arguments.length, name);
    this.#pairs = this.#pairs.filter((pair) => pair[0] !== key);
  }

  get(name: string): FormValue | null {
    return firstValue(this.#pairs, toName("get", arguments.length, name));
  }

  getAll(name: string): FormValue[] {
    return allValues(this.#pairs, toName("getAll", arguments.length, name));
  }

  has(name: string): boolean {
    return firstValue(this.#pairs, toName("has", arguments.length, name)) !== null;
  }

  set(name: string, value: unknown, filename?: string): void {
    const pair = toPair("set", arguments.length, name, value, filename);
    this.#pairs = withPairSet(this.#pairs, pair);
  }

  entries(): IterableIterator<[string, FormValue]> {
    return iterateEntries(() => this.#pairs);
  }

  keys(): IterableIterator<string> {
    return iterateKeys(() => this.#pairs);
  }

  values(): IterableIterator<FormValue> {
    return iterateValues(() => this.#pairs);
  }

  forEach(callback: (value: FormValue, name: string, form: this) => void, receiver?: unknown): void {
    if (typeof callback !== "function") throw parameterError("FormData", "forEach", 1, "function");
    for (const [name, value] of iterateEntries(() => this.#pairs)) callback.call(receiver, value, name, this);
  }
}
defineInterface(FormData, "FormData");
iterateByEntries(FormData);

export function encodeFormData(form: FormData): { bytes: Bytes; contentType: string } {
  const { bytes, boundary } = encodeMultipart(pairsOf(form));
  return { bytes, contentType: `multipart/form-data; boundary=${boundary}` };
}

/** Files in the result share `bytes`. */
export function parseFormData(bytes: Bytes, contentType: string): FormData {
  const form = new FormData();
  for (const pair of parsePairs(bytes, contentType)) pairsOf(form).push(pair);
  return form;
}

function parsePairs(bytes: Bytes, contentType: string): Pair<FormValue>[] {
  const type = parseMimeType(contentType);
  if (type?.essence === "multipart/form-data") {
    const boundary = type.parameters.get("boundary");
    if (boundary !== undefined) return parseMultipart(bytes, boundary);
    throw new TypeError(
      "No boundary string in Content-Type header. The multipart/form-data MIME type requires a boundary parameter, " +
        `e.g. 'Content-Type: multipart/form-data; boundary="abcd"'. See RFC 7578, section 4.`,
    );
  }
  if (type?.essence === "application/x-www-form-urlencoded") {
    if (!/^(?:utf-?8|unicode-1-1-utf-8)$/i.test(type.parameters.get("charset") ?? "utf-8")) {
      throw new TypeError("Non-utf-8 application/x-www-form-urlencoded body.");
    }
    return parseUrlEncoded(decodeUtf8(bytes));
  }
  throw new TypeError(
    "Unrecognized Content-Type header value. FormData can only parse the following MIME types: " +
      "multipart/form-data, application/x-www-form-urlencoded",
  );
}
