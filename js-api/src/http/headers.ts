// `Headers`: a view of the lines that a request or a response holds.
import {
  constructorParameterError,
  defineInterface,
  fieldError,
  INTERNAL,
  isObject,
  parameterError,
} from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { iterateByEntries, iterateEntries, iterateKeys, iterateValues, type Pair } from "../web/pairs.ts";
import { keyOf, normalizeValue, SET_COOKIE, toPairs, valueOf, valuesOf, without } from "./header-lines.ts";

export interface HeaderList {
  lines: string;
  readonly immutable: boolean;
}

const INITIALIZER = "Headers or Sequence or object";

export let isHeaders: (value: unknown) => value is Headers;
export let listOf: (headers: Headers) => HeaderList;

export class Headers {
  readonly #list: HeaderList;

  static {
    isHeaders = (value): value is Headers => isObject(value) && #list in value;
    listOf = (headers) => headers.#list;
  }

  constructor(init: unknown = undefined, list?: HeaderList) {
    if (init === INTERNAL) this.#list = list!;
    else if (init === undefined) this.#list = { lines: "", immutable: false };
    else if (isObject(init)) this.#list = { lines: toLines(init), immutable: false };
    else throw constructorParameterError("Headers", 1, INITIALIZER);
  }

  get(name: string): string | null {
    if (arguments.length < 1) throw missingString("get", 0);
    return valueOf(this.#list.lines, keyOf(`${name}`));
  }

  getAll(name: string): string[] {
    if (arguments.length < 1) throw missingString("getAll", 0);
    if (`${name}`.toLowerCase() === "set-cookie") return valuesOf(this.#list.lines, SET_COOKIE);
    throw new TypeError('getAll() can only be used with the header name "Set-Cookie".');
  }

  getSetCookie(): string[] {
    return valuesOf(this.#list.lines, SET_COOKIE);
  }

  has(name: string): boolean {
    if (arguments.length < 1) throw missingString("has", 0);
    return this.#list.lines.includes(keyOf(`${name}`));
  }

  set(name: string, value: string): void {
    if (arguments.length < 2) throw missingString("set", arguments.length);
    const list = this.#mutableList();
    const normalized = normalizeValue(`${value}`);
    const key = keyOf(`${name}`);
    list.lines = without(list.lines, key) + key + normalized;
  }

  append(name: string, value: string): void {
    if (arguments.length < 2) throw missingString("append", arguments.length);
    const list = this.#mutableList();
    const line = toLine(name, value);
    list.lines += line;
  }

  delete(name: string): void {
    if (arguments.length < 1) throw missingString("delete", 0);
    const list = this.#mutableList();
    const key = keyOf(`${name}`);
    list.lines = without(list.lines, key);
  }

  forEach(callback: (value: string, name: string, headers: Headers) => void, receiver?: unknown): void {
    if (typeof callback !== "function") throw parameterError("Headers", "forEach", 1, "function");
    for (const [name, value] of this.#snapshot()()) callback.call(receiver ?? undefined, value, name, this);
  }

  entries(): IterableIterator<[string, string]> {
    return iterateEntries(this.#snapshot());
  }

  keys(): IterableIterator<string> {
    return iterateKeys(this.#snapshot());
  }

  values(): IterableIterator<string> {
    return iterateValues(this.#snapshot());
  }

  /** Unlike the standard's, workerd's iterators do not see later changes. */
  #snapshot(): () => Pair<string>[] {
    const pairs = toPairs(this.#list.lines, flags.http_headers_getsetcookie ? "set-cookie" : undefined);
    return () => pairs;
  }

  #mutableList(): HeaderList {
    if (this.#list.immutable) throw new TypeError("Can't modify immutable headers.");
    return this.#list;
  }
}
defineInterface(Headers, "Headers");
iterateByEntries(Headers);

function missingString(method: string, given: number): TypeError {
  return parameterError("Headers", method, given + 1, "string");
}

function toLine(name: unknown, value: unknown): string {
  const normalized = normalizeValue(`${value}`);
  return keyOf(`${name}`) + normalized;
}

function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && typeof (value as Iterable<unknown>)[Symbol.iterator] === "function";
}

function toLines(init: object): string {
  if (isHeaders(init)) return listOf(init).lines;
  let lines = "";
  if (!isIterable(init)) {
    for (const name of Object.keys(init)) lines += toLine(name, (init as Record<string, unknown>)[name]);
    return lines;
  }
  for (const entry of init) {
    if (!isIterable(entry)) throw new TypeError("Incorrect type: the provided value is not of type 'Sequence'.");
    const pair = [...entry];
    if (pair.length !== 2) {
      throw new TypeError(
        "To initialize a Headers object from a sequence, each inner sequence must have exactly two elements.",
      );
    }
    lines += toLine(pair[0], pair[1]);
  }
  return lines;
}

/** The lines for the `headers` field of the dictionary that workerd calls `owner`. */
export function headersField(value: unknown, owner: string): string {
  if (!isObject(value)) throw fieldError(owner, "headers", INITIALIZER);
  return toLines(value);
}
