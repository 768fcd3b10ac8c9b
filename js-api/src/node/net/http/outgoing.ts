// `http.OutgoingMessage`: the headers of a server's response or a client's request, fixed by its first write.
import { Headers } from "../../../http/headers.ts";
import { Buffer } from "../../buffer/buffer.ts";
import { invalidArgType, invalidArgValue, methodNotImplemented, nodeError } from "../../errors.ts";
import type { Listener } from "../../events/emitter.ts";
import { type Done, Writable } from "../../stream/classes.ts";
import { validateString } from "../../validators.ts";

type HeaderValue = string | number | (string | number)[];

export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
export const NOT_HEADER_TEXT = /[^\t -~\x80-\xff]/;

export function invalidToken(label: string, token: unknown): Error {
  return nodeError("ERR_INVALID_HTTP_TOKEN", `${label} must be a valid HTTP token ["${token}"]`, TypeError);
}

export function validateHeaderName(name: unknown, label = "Header name"): asserts name is string {
  if (typeof name !== "string" || !TOKEN.test(name)) throw invalidToken(label, name);
}

export function validateHeaderValue(name: string, value: unknown): asserts value is HeaderValue {
  if (value === undefined) {
    throw nodeError("ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "${value}" for header "${name}"`, TypeError);
  }
  if (NOT_HEADER_TEXT.test(`${value}`)) {
    throw nodeError("ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`, TypeError);
  }
}

export function assertHeadersUnsent(message: OutgoingMessage, verb: string): void {
  if (message._header)
    throw nodeError("ERR_HTTP_HEADERS_SENT", `Cannot ${verb} headers after they are sent to the client`);
}

/** Sets headers that are given as an object, as pairs, or as names and values by turns. */
export function mergeHeaders(message: OutgoingMessage, headers: unknown): void {
  if (!Array.isArray(headers)) {
    for (const [name, value] of Object.entries(headers ?? {})) message.setHeader(name, value);
    return;
  }
  const list: unknown[] = Array.isArray(headers[0]) ? headers.flat() : headers;
  if (list.length % 2 !== 0) throw invalidArgValue("headers", headers);
  for (let i = 0; i < list.length; i += 2) message.removeHeader(`${list[i]}`);
  for (let i = 0; i < list.length; i += 2) message.appendHeader(list[i], list[i + 1]);
}

export let webHeadersOf: (message: OutgoingMessage) => Headers;

export class OutgoingMessage extends Writable {
  finished = false;
  sendDate = false;
  shouldKeepAlive = true;
  chunkedEncoding = false;
  strictContentLength = false;
  socket: unknown = null;
  // Middleware relies on these three, and on `_implicitHeader`.
  _header: string | null = null;
  _hasBody = true;
  /** Known if the whole body came with `end`. */
  _contentLength: number | null = null;
  readonly #headers = new Map<string, [name: string, value: HeaderValue]>();

  static {
    webHeadersOf = (message) => {
      const headers = new Headers();
      for (const [name, value] of message.#headers.values()) {
        const values = Array.isArray(value) && name.toLowerCase() === "cookie" ? [value.join("; ")] : [value].flat();
        for (const one of values) headers.append(name, `${one}`);
      }
      return headers;
    };
  }

  get connection(): unknown {
    return this.socket;
  }

  set connection(socket: unknown) {
    this.socket = socket;
  }

  get headersSent(): boolean {
    return !!this._header;
  }

  setHeader(name: unknown, value: unknown): this {
    assertHeadersUnsent(this, "set");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this.#headers.set(name.toLowerCase(), [name, value]);
    return this;
  }

  setHeaders(headers: Headers | Map<string, HeaderValue>): this {
    assertHeadersUnsent(this, "set");
    if (typeof headers?.get !== "function") throw invalidArgType("headers", ["Headers", "Map"], headers);
    mergeHeaders(this, [...headers.entries()]);
    return this;
  }

  appendHeader(name: unknown, value: unknown): this {
    assertHeadersUnsent(this, "append");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    const entry = this.#headers.get(name.toLowerCase());
    if (entry === undefined) return this.setHeader(name, value);
    entry[1] = [entry[1], value].flat();
    return this;
  }

  getHeader(name: unknown): HeaderValue | undefined {
    validateString(name, "name");
    return this.#headers.get(name.toLowerCase())?.[1];
  }

  hasHeader(name: unknown): boolean {
    return this.getHeader(name) !== undefined;
  }

  removeHeader(name: unknown): void {
    validateString(name, "name");
    assertHeadersUnsent(this, "remove");
    this.#headers.delete(name.toLowerCase());
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return [...this.#headers.values()].map(([name]) => name);
  }

  getHeaders(): Record<string, HeaderValue> {
    return Object.fromEntries([...this.#headers].map(([key, [, value]]) => [key, value]));
  }

  flushHeaders(): void {
    if (!this._header) this._implicitHeader();
  }

  addTrailers(): never {
    throw methodNotImplemented("addTrailers");
  }

  setTimeout(_delayMs: number, listener?: Listener): this {
    return listener ? this.on("timeout", listener) : this;
  }

  _implicitHeader(): void {
    throw methodNotImplemented("_implicitHeader()");
  }

  override write(chunk: unknown, encoding?: string | Done, done?: Done): boolean {
    if (!this._header) this._implicitHeader();
    return super.write(chunk, encoding, done);
  }

  override end(chunk?: unknown, encoding?: string | Done, done?: Done): this {
    if (typeof chunk === "function") return OutgoingMessage.prototype.end.call(this, null, chunk as Done) as this;
    if (chunk && typeof chunk !== "string" && !ArrayBuffer.isView(chunk)) {
      throw invalidArgType("chunk", ["string", "Buffer", "Uint8Array"], chunk);
    }
    if (!this._header) {
      this._contentLength = chunk ? Buffer.byteLength(chunk, typeof encoding === "string" ? encoding : undefined) : 0;
      this._implicitHeader();
    }
    this.finished = true;
    return super.end(chunk || null, encoding, done);
  }
}
