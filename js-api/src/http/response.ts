// `Response`.
import { currentContext } from "../core/context.ts";
import {
  constructorParameterError,
  defineInterface,
  fieldError,
  INTERNAL,
  isObject,
  parameterError,
} from "../core/conversions.ts";
import { BodySource } from "../transport/body-source.ts";
import type { Content } from "../transport/chunks.ts";
import { normalizeUrl } from "../web/url.ts";
import { endOf, type WebSocket } from "../websocket/websocket.ts";
import { Body, type BodyState, cloneBody, headersOf, setBody } from "./body.ts";
import { cfField, copyCf, readCf } from "./cf.ts";
import { CONTENT_TYPE, withDefault } from "./header-lines.ts";
import { type Headers, headersField } from "./headers.ts";
import { isAutomatic, isInit } from "./request.ts";
import { isNullBodyStatus, isRedirectStatus } from "./status.ts";

export class ResponseState implements BodyState {
  status = 200;
  statusText = "";
  lines = "";
  immutable = false;
  headers: Headers | undefined = undefined;
  source: BodySource | undefined = undefined;
  buffered = false;
  cfText = "";
  cf: Record<string, unknown> | undefined = undefined;
  url = "";
  redirected = false;
  /** False for `encodeBody: "manual"`: the bytes are already as `Content-Encoding` says. */
  encodesBody = true;
  webSocket: WebSocket | null = null;
}

const DICTIONARY = "InitializerDict";
const RESPONSE_INIT = "InitializerDict or Response";
// oxlint-disable-next-line no-control-regex
const CONTROL_CHARACTER = /[\0-\x1f]/;

export let isResponse: (value: unknown) => value is Response;
export let responseState: (response: Response) => ResponseState;

export class Response extends Body {
  readonly #state: ResponseState;

  static {
    isResponse = (value): value is Response => isObject(value) && #state in value;
    responseState = (response) => response.#state;
  }

  constructor(body: unknown = undefined, init?: unknown) {
    let state = init as ResponseState;
    if (body !== INTERNAL) {
      if (!isInit(init)) throw constructorParameterError("Response", 2, RESPONSE_INIT);
      state = describeResponse(init);
      if (body !== undefined && body !== null) setResponseBody(state, body);
    }
    super(INTERNAL, state);
    this.#state = state;
  }

  static error(): Response {
    const state = new ResponseState();
    state.status = 0;
    return new Response(INTERNAL, state);
  }

  static redirect(url: string, status?: number): Response {
    if (arguments.length === 0) throw parameterError("Response", "redirect", 1, "string");
    const state = new ResponseState();
    state.status = status === undefined ? 302 : toInt32(status);
    if (!isRedirectStatus(state.status)) {
      throw new RangeError(
        `${state.status} is not a redirect status code. It must be one of: 301, 302, 303, 307, or 308.`,
      );
    }
    const location = normalizeUrl(`${url}`);
    if (location === undefined) throw new TypeError(`Unable to parse URL: ${url}`);
    // workerd refuses this at global scope too.
    currentContext();
    state.lines = `\nlocation:${location}`;
    state.immutable = true;
    return new Response(INTERNAL, state);
  }

  static json(value: unknown, init?: unknown): Response {
    if (arguments.length === 0) throw parameterError("Response", "json", 1, "Value");
    if (!isInit(init)) throw parameterError("Response", "json", 2, RESPONSE_INIT);
    const state = describeResponse(init);
    state.lines = withDefault(state.lines, CONTENT_TYPE, "application/json");
    state.source = BodySource.of(JSON.stringify(value) ?? "undefined");
    if (isNullBodyStatus(state.status)) throw unexpectedBody();
    return new Response(INTERNAL, state);
  }

  clone(): Response {
    const original = this.#state;
    if (original.webSocket !== null) throw new TypeError("Cannot clone a response to a WebSocket handshake.");
    const copy = copyOptions(original);
    copy.immutable = original.immutable;
    copy.url = original.url;
    copy.redirected = original.redirected;
    copy.source = cloneBody(original);
    return new Response(INTERNAL, copy);
  }

  get status(): number {
    return this.#state.status;
  }

  get statusText(): string {
    return this.#state.statusText;
  }

  get headers(): Headers {
    return headersOf(this.#state);
  }

  get ok(): boolean {
    return this.#state.status >= 200 && this.#state.status < 300;
  }

  get redirected(): boolean {
    return this.#state.redirected;
  }

  get url(): string {
    return this.#state.url;
  }

  get webSocket(): WebSocket | null {
    return this.#state.webSocket;
  }

  get cf(): object | undefined {
    return readCf(this.#state, false);
  }

  get type(): "default" | "error" {
    return this.#state.status === 0 ? "error" : "default";
  }
}
defineInterface(Response, "Response");
for (const name of ["error", "redirect", "json"]) Object.defineProperty(Response, name, { enumerable: true });

function copyOptions(original: ResponseState): ResponseState {
  const copy = new ResponseState();
  copy.status = original.status;
  copy.statusText = original.statusText;
  copy.lines = original.lines;
  copy.cfText = copyCf(original);
  copy.encodesBody = original.encodesBody;
  copy.webSocket = original.webSocket;
  return copy;
}

function describeResponse(init: Readonly<Record<string, unknown>> | null | undefined): ResponseState {
  if (init === undefined || init === null) return new ResponseState();
  const state = isResponse(init) ? copyOptions(responseState(init)) : fromOptions(init);
  if (state.webSocket !== null) {
    if (state.status !== 101) throw new RangeError("Responses with a WebSocket must have status code 101.");
  } else if (state.status < 200 || state.status > 599) {
    throw new RangeError("Responses may only be constructed with status codes in the range 200 to 599, inclusive.");
  }
  if (state.statusText !== "" && CONTROL_CHARACTER.test(state.statusText)) throw new TypeError("Invalid statusText");
  return state;
}

function fromOptions(init: Readonly<Record<string, unknown>>): ResponseState {
  const { status, statusText, headers, cf, webSocket, encodeBody } = init;
  const state = new ResponseState();
  if (status !== undefined) state.status = toInt32(status);
  if (statusText !== undefined) state.statusText = `${statusText}`;
  if (headers !== undefined) state.lines = headersField(headers, DICTIONARY);
  if (cf !== undefined) state.cfText = cfField(cf, DICTIONARY);
  if (webSocket !== undefined && webSocket !== null) {
    if (endOf(webSocket) === undefined) throw fieldError(DICTIONARY, "webSocket", "WebSocket");
    state.webSocket = webSocket as WebSocket;
  }
  if (encodeBody !== undefined) state.encodesBody = isAutomatic("encodeBody", encodeBody);
  return state;
}

function setResponseBody(state: ResponseState, body: unknown): void {
  const { lines } = state;
  setBody(state, body);
  if (!isNullBodyStatus(state.status)) return;
  if (!state.buffered || (state.source!.take() as Content).length > 0) throw unexpectedBody();
  state.source = undefined;
  state.lines = lines;
}

function unexpectedBody(): TypeError {
  return new TypeError("Response with null body status (101, 204, 205, or 304) cannot have a body.");
}

function toInt32(value: unknown): number {
  const number = +(value as number);
  if (Number.isFinite(number) && (number < -(2 ** 31) || number >= 2 ** 31)) {
    throw new TypeError("Value out of range. Must be between -2147483648 and 2147483647 (inclusive).");
  }
  return number | 0;
}
