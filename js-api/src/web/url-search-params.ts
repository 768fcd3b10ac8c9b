// `URLSearchParams` and the application/x-www-form-urlencoded format.
import { defineInterface, isObject, parameterError, toUsvString } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { declareOps } from "../core/ops.ts";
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

const ops = declareOps<{ op_url_parse_search_params(query: string): Pair<string>[] }>();

function decodeComponent(text: string): string {
  if (text.includes("+")) text = text.replaceAll("+", " ");
  return text.includes("%") ? decodeURIComponent(text) : text;
}

export function parseUrlEncoded(query: string): Pair<string>[] {
  const pairs: Pair<string>[] = [];
  try {
    for (const part of query.split("&")) {
      const equals = part.indexOf("=");
      if (equals >= 0) pairs.push([decodeComponent(part.slice(0, equals)), decodeComponent(part.slice(equals + 1))]);
      else if (part !== "") pairs.push([decodeComponent(part), ""]);
    }
  } catch {
    // The op is several times slower, but it takes the stray "%" and broken UTF-8 that `decodeURIComponent` refuses.
    return ops.op_url_parse_search_params(query);
  }
  return pairs;
}

function encodeComponent(text: string): string {
  return encodeURIComponent(text).replace(/[!'()~]|%20/g, (match) =>
    match === "%20" ? "+" : `%${match.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && typeof Reflect.get(value, Symbol.iterator) === "function";
}

function readPairs(init: unknown): Pair<string>[] {
  if (!isObject(init)) {
    const query = toUsvString(init);
    return parseUrlEncoded(query.startsWith("?") ? query.slice(1) : query);
  }
  if (!isIterable(init)) return Object.entries(init).map(([name, value]) => [toUsvString(name), toUsvString(value)]);
  return Array.from(init, (entry) => {
    if (!isIterable(entry)) throw new TypeError("Incorrect type: the provided value is not of type 'Sequence'.");
    const parts = Array.from(entry, toUsvString);
    if (parts.length !== 2) throw new TypeError("Invalid URL search params sequence.");
    return [parts[0], parts[1]];
  });
}

function requireArguments(method: string, given: number, needed: number): void {
  if (given < needed) throw parameterError("URLSearchParams", method, given + 1, "USVString");
}

export let isURLSearchParams: (value: unknown) => value is URLSearchParams;
/** Makes `params` show a URL's query, and tell `onChange` when Workers code changes it. */
export let linkSearchParams: (params: URLSearchParams, query: string, onChange: (query: string) => void) => void;

export class URLSearchParams {
  #pairs: Pair<string>[];
  #onChange: ((query: string) => void) | undefined;
  declare [Symbol.iterator]: () => IterableIterator<[string, string]>;

  static {
    isURLSearchParams = (value): value is URLSearchParams => isObject(value) && #pairs in value;
    linkSearchParams = (params, query, onChange) => {
      params.#pairs = parseUrlEncoded(query);
      params.#onChange = onChange;
    };
  }

  constructor(init?: unknown) {
    this.#pairs = init === undefined ? [] : readPairs(init);
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: string, value: string): void {
    requireArguments("append", arguments.length, 2);
    this.#pairs.push([toUsvString(name), toUsvString(value)]);
    this.#changed();
  }

  delete(name: string, value?: string): void {
    requireArguments("delete", arguments.length, 1);
    const matches = matcher(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#changed();
  }

  get(name: string): string | null {
    requireArguments("get", arguments.length, 1);
    return firstValue(this.#pairs, toUsvString(name));
  }

  getAll(name: string): string[] {
    requireArguments("getAll", arguments.length, 1);
    return allValues(this.#pairs, toUsvString(name));
  }

  has(name: string, value?: string): boolean {
    requireArguments("has", arguments.length, 1);
    return this.#pairs.some(matcher(name, value));
  }

  set(name: string, value: string): void {
    requireArguments("set", arguments.length, 2);
    const pair = [toUsvString(name), toUsvString(value)] as const;
    this.#pairs = withPairSet(this.#pairs, pair);
    this.#changed();
  }

  sort(): void {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    this.#changed();
  }

  entries(): IterableIterator<[string, string]> {
    return iterateEntries(() => this.#pairs);
  }

  keys(): IterableIterator<string> {
    return iterateKeys(() => this.#pairs);
  }

  values(): IterableIterator<string> {
    return iterateValues(() => this.#pairs);
  }

  forEach(callback: (value: string, name: string, params: this) => void, receiver?: unknown): void {
    if (typeof callback !== "function") throw parameterError("URLSearchParams", "forEach", 1, "function");
    for (let i = 0; i < this.#pairs.length; i++) callback.call(receiver, this.#pairs[i][1], this.#pairs[i][0], this);
  }

  toString(): string {
    return this.#serialize();
  }

  #serialize(): string {
    return this.#pairs.map(([name, value]) => `${encodeComponent(name)}=${encodeComponent(value)}`).join("&");
  }

  #changed(): void {
    this.#onChange?.(this.#serialize());
  }
}
defineInterface(URLSearchParams, "URLSearchParams");
iterateByEntries(URLSearchParams);

function matcher(name: unknown, value: unknown): (pair: Pair<string>) => boolean {
  const wantedName = toUsvString(name);
  if (value === undefined || !flags.urlsearchparams_delete_has_value_arg) return (pair) => pair[0] === wantedName;
  const wantedValue = toUsvString(value);
  return (pair) => pair[0] === wantedName && pair[1] === wantedValue;
}
