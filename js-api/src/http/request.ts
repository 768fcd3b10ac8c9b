// `Request`.
import { constructorParameterError, defineInterface, fieldError, INTERNAL, isObject } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { BodySource } from "../transport/body-source.ts";
import { type AbortSignal, createSignal, isAbortSignal } from "../web/abort.ts";
import { normalizeUrl } from "../web/url.ts";
import { Body, type BodyState, cloneBody, headersOf, setBody, setStream } from "./body.ts";
import { type CacheMode, cfField, checkCacheOptions, copyCf, readCf } from "./cf.ts";
import { type Fetcher, isFetcher } from "./fetcher.ts";
import { type Headers, headersField } from "./headers.ts";

export type RedirectMode = "follow" | "manual" | "error";

export class RequestState implements BodyState {
  method = "GET";
  url = "";
  lines = "";
  immutable = false;
  headers: Headers | undefined = undefined;
  source: BodySource | undefined = undefined;
  buffered = false;
  cfText = "";
  cf: Record<string, unknown> | undefined = undefined;
  /** A handler received this very request. */
  incoming = false;
  redirect: RedirectMode = "follow";
  cache: CacheMode | undefined = undefined;
  signal: AbortSignal | undefined = undefined;
  fetcher: Fetcher | undefined = undefined;
  /** False for `encodeResponseBody: "manual"`. */
  decodesResponse = true;
}

export const REQUEST_INPUT = "Request or string";
export const REQUEST_INIT = "RequestInitializerDict or Request";
const DICTIONARY = "RequestInitializerDict";

const STANDARD_METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"];
const METHODS = new Set([
  ...STANDARD_METHODS,
  ..."PATCH PURGE TRACE COPY LOCK MKCOL MOVE PROPFIND PROPPATCH SEARCH UNLOCK ACL REPORT MKACTIVITY".split(" "),
  ..."CHECKOUT MERGE MSEARCH NOTIFY SUBSCRIBE UNSUBSCRIBE QUERY BAN".split(" "),
]);

export let isRequest: (value: unknown) => value is Request;
export let requestState: (request: Request) => RequestState;

export class Request extends Body {
  readonly #state: RequestState;
  /** What `signal` gives when the request has none. */
  #idleSignal: AbortSignal | undefined;

  static {
    isRequest = (value): value is Request => isObject(value) && #state in value;
    requestState = (request) => request.#state;
  }

  constructor(input: unknown = undefined, init?: unknown) {
    if (arguments.length === 0) throw constructorParameterError("Request", 1, REQUEST_INPUT);
    if (!isInit(init)) throw constructorParameterError("Request", 2, REQUEST_INIT);
    const state = input === INTERNAL ? (init as object as RequestState) : describeRequest(input, init);
    super(INTERNAL, state);
    this.#state = state;
  }

  clone(): Request {
    const original = this.#state;
    const copy = new RequestState();
    copyOptions(copy, original);
    copy.url = original.url;
    copy.immutable = original.immutable;
    copy.decodesResponse = original.decodesResponse;
    copy.source = cloneBody(original);
    return new Request(INTERNAL, copy);
  }

  get method(): string {
    return this.#state.method;
  }

  get url(): string {
    return this.#state.url;
  }

  get headers(): Headers {
    return headersOf(this.#state);
  }

  get redirect(): RedirectMode {
    return this.#state.redirect;
  }

  get fetcher(): Fetcher | null {
    return this.#state.fetcher ?? null;
  }

  get signal(): AbortSignal {
    return this.#state.signal ?? (this.#idleSignal ??= createSignal());
  }

  get cf(): object | undefined {
    return readCf(this.#state, this.#state.incoming);
  }

  get integrity(): string {
    return "";
  }

  get keepalive(): boolean {
    return false;
  }

  get cache(): CacheMode | undefined {
    return this.#state.cache;
  }
}
defineInterface(Request, "Request");

type Init = Readonly<Record<string, unknown>> | null | undefined;

export function isInit(value: unknown): value is Init {
  return value === undefined || value === null || isObject(value);
}

/** What `new Request(input, init)` would hold. `fetch` needs no more than this. */
export function describeRequest(input: unknown, init: Init): RequestState {
  const state = new RequestState();
  if (isRequest(input)) {
    const original = requestState(input);
    copyOptions(state, original);
    state.url = original.url;
    if (original.source !== undefined && init?.body === undefined) {
      if (original.source.used) throw new TypeError("Cannot reconstruct a Request with a used body.");
      state.source = BodySource.of(original.source.take(true));
    }
  } else {
    const url = `${input}`;
    state.url = flags.fetch_standard_url ? (normalizeUrl(url) ?? invalid(`Invalid URL: ${url}`)) : url;
  }
  if (isRequest(init)) {
    const other = requestState(init);
    copyOptions(state, other);
    state.decodesResponse = other.decodesResponse;
    if (other.source !== undefined) setStream(state, other.source);
    state.buffered = other.buffered;
  } else if (init) {
    applyOptions(state, init);
  }
  return state;
}

function copyOptions(copy: RequestState, original: RequestState): void {
  copy.method = original.method;
  copy.lines = original.lines;
  copy.buffered = original.buffered;
  copy.cfText = copyCf(original);
  copy.redirect = original.redirect;
  copy.cache = original.cache;
  copy.signal = original.signal;
  copy.fetcher = original.fetcher;
}

function applyOptions(state: RequestState, init: NonNullable<Init>): void {
  const { method, headers, body, redirect, fetcher, cf, cache, integrity, signal, encodeResponseBody } = init;
  if (headers !== undefined) state.lines = headersField(headers, DICTIONARY);
  if (fetcher !== undefined) {
    if (fetcher !== null && !isFetcher(fetcher)) throw fieldError(DICTIONARY, "fetcher", "Fetcher");
    state.fetcher = fetcher ?? undefined;
  }
  if (signal !== undefined) {
    if (signal !== null && !isAbortSignal(signal)) throw fieldError(DICTIONARY, "signal", "AbortSignal");
    state.signal = signal ?? undefined;
  }
  if (cache !== undefined) state.cache = toCacheMode(`${cache}`);
  if (cf !== undefined) {
    state.cfText = cfField(cf, DICTIONARY);
    checkCacheOptions(cf as Record<string, unknown>, cache !== undefined);
  }
  if (encodeResponseBody !== undefined) state.decodesResponse = isAutomatic("encodeResponseBody", encodeResponseBody);
  if (integrity !== undefined && `${integrity}` !== "") {
    invalid(
      "Subrequest integrity checking is not implemented. The integrity option must be either undefined or an empty " +
        "string.",
    );
  }
  if (method !== undefined) state.method = toMethod(`${method}`);
  if (body !== undefined && body !== null) setBody(state, body);
  if (redirect !== undefined) state.redirect = toRedirectMode(`${redirect}`.toLowerCase());
  // A GET that arrived with a body may be passed on as it is.
  const changed = method !== undefined || body !== undefined;
  if (changed && state.source !== undefined && (state.method === "GET" || state.method === "HEAD")) {
    invalid("Request with a GET or HEAD method cannot have a body.");
  }
}

function invalid(message: string): never {
  throw new TypeError(message);
}

export function isAutomatic(option: string, value: unknown): boolean {
  const mode = `${value}`;
  return mode === "automatic" || (mode !== "manual" && invalid(`${option}: unexpected value: ${mode}`));
}

function toMethod(name: string): string {
  if (METHODS.has(name)) return name;
  const upper = name.toUpperCase();
  const isKnown = flags.upper_case_all_http_methods ? METHODS.has(upper) : STANDARD_METHODS.includes(upper);
  return isKnown ? upper : invalid(`Invalid HTTP method string: ${name}`);
}

function toRedirectMode(mode: string): RedirectMode {
  if (mode === "follow" || mode === "manual" || (mode === "error" && flags.fetch_redirect_error)) return mode;
  return invalid(
    flags.fetch_redirect_error
      ? 'Invalid redirect value, must be one of "follow", "manual", or "error".'
      : 'Invalid redirect value. Use "follow" or "manual". To use "error", enable the fetch_redirect_error ' +
          "compatibility flag.",
  );
}

function toCacheMode(mode: string): CacheMode {
  if (!flags.cache_option_enabled) throw new Error(`The 'cache' field on '${DICTIONARY}' is not implemented.`);
  if (mode === "no-store") return mode;
  if (mode === "no-cache" && flags.cache_no_cache_enabled) return mode;
  if (mode === "reload" && flags.cache_reload_enabled) return mode;
  return invalid(`Unsupported cache mode: ${mode}`);
}
