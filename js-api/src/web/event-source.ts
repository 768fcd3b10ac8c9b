// `EventSource`: a client for server-sent events, over `fetch` or from a stream.
import {
  constructorParameterError,
  defineInterface,
  defineReadonly,
  INTERNAL,
  parameterError,
} from "../core/conversions.ts";
import { currentFrame } from "../core/frame.ts";
import { fetch } from "../http/fetcher.ts";
import type { Response } from "../http/response.ts";
import { abortSignal, createSignal, onAbort } from "./abort.ts";
import { DOMException } from "./dom-exception.ts";
import { TextDecoder } from "./encoding.ts";
import { defineHandlers, EventTarget, fireEvent } from "./event-target.ts";
import { ErrorEvent, MessageEvent } from "./event-types.ts";
import { Event } from "./event.ts";
import { parseMimeType } from "./mime-type.ts";
import { BytesReader, isDisturbed, isLocked, isReadableStream, type ReadableStream } from "./streams/index.ts";
import { scheduler } from "./timers.ts";
import { normalizeUrl, URL } from "./url.ts";

const STATES = { CONNECTING: 0, OPEN: 1, CLOSED: 2 };
const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 10_000;

interface Fetches {
  fetch(url: string, init: object): Promise<Response>;
}

function checkResponse({ ok, status, headers }: Response): void {
  const type = headers.get("content-type");
  let fault: string | undefined;
  if (!ok) fault = `The response status code was ${status}.`;
  else if (type === null) fault = "No content type header was present in the response.";
  else if (parseMimeType(type)?.essence !== "text/event-stream") fault = `The content type '${type}' is invalid.`;
  if (fault !== undefined) throw new DOMException(fault, "AbortError");
}

export class EventSource extends EventTarget {
  readonly #closed = createSignal();
  #url = "";
  #state = STATES.CONNECTING;
  #lastEventId = "";
  #retryMs = 2000;
  /** The fields of the event being read. */
  #type: string | undefined;
  #data: string[] = [];

  constructor(url: string | typeof INTERNAL, init?: { withCredentials?: boolean; fetcher?: Fetches }) {
    if (arguments.length === 0) throw constructorParameterError("EventSource", 1, "string");
    if (currentFrame().context === undefined) {
      throw new DOMException(
        "An EventSource can only be created within the context of a worker request.",
        "NotSupportedError",
      );
    }
    if (init?.withCredentials) {
      const message = "The init.withCredentials option is not supported. It must be false or undefined.";
      throw new DOMException(message, "NotSupportedError");
    }
    super();
    if (url === INTERNAL) return;
    const href = normalizeUrl(`${url}`);
    if (href === undefined)
      throw new DOMException(`Cannot open an EventSource to '${url}'. The URL is invalid.`, "SyntaxError");
    this.#url = href;
    this.#connect(init?.fetcher).catch((error: unknown) => this.#report(error, STATES.CLOSED));
  }

  static from(stream: ReadableStream): EventSource {
    if (!isReadableStream(stream)) throw parameterError("EventSource", "from", 1, "ReadableStream");
    const source = new EventSource(INTERNAL);
    if (isLocked(stream)) throw new TypeError("This ReadableStream is locked.");
    if (isDisturbed(stream)) throw new TypeError("This ReadableStream has already been read from.");
    void source
      .#read(stream)
      .catch((error: unknown) => error)
      .then((error) => source.#report(error, STATES.CLOSED));
    return source;
  }

  close(): void {
    this.#state = STATES.CLOSED;
    abortSignal(this.#closed);
  }

  get url(): string {
    return this.#url;
  }

  get withCredentials(): boolean {
    return false;
  }

  get readyState(): number {
    return this.#state;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** Reconnects until it is closed, or the server refuses. */
  async #connect(fetcher: Fetches | undefined): Promise<void> {
    const signal = this.#closed;
    for (let emptyReplies = 0; ; await scheduler.wait(this.#retryMs, { signal })) {
      const headers = { accept: "text/event-stream", "cache-control": "no-cache" };
      const init = {
        signal,
        headers: this.#lastEventId ? { ...headers, "last-event-id": this.#lastEventId } : headers,
      };
      const response = await (fetcher ? fetcher.fetch(this.#url, init) : fetch(this.#url, init));
      checkResponse(response);
      if (response.redirected) this.#url = response.url;
      const { body } = response;
      if (body === null && ++emptyReplies > 1) throw new Error("The server provided no content.");
      const ending = body
        ? await this.#read(body)
        : new Error("The server provided no content. Will try reconnecting.");
      this.#report(ending, STATES.CONNECTING);
    }
  }

  /** Returns the error that tells of the stream's end. */
  async #read(stream: ReadableStream): Promise<Error> {
    const reader = new BytesReader(stream);
    const unsubscribe = onAbort(this.#closed, (reason) => reader.cancel(reason));
    const decoder = new TextDecoder();
    let line = "";
    let afterCarriageReturn = false;
    this.#type = undefined;
    this.#data = [];
    if (this.#state !== STATES.CLOSED) {
      this.#state = STATES.OPEN;
      fireEvent(this, new Event("open"));
    }
    for (let chunk = await reader.read(); chunk !== undefined; chunk = await reader.read()) {
      const text = decoder.decode(chunk, { stream: true });
      const pieces = text.slice(afterCarriageReturn && text[0] === "\n" ? 1 : 0).split(/\r\n?|\n/);
      afterCarriageReturn = text.endsWith("\r");
      pieces[0] = line + pieces[0];
      line = pieces.pop() as string;
      for (const whole of pieces) this.#takeLine(whole);
    }
    unsubscribe();
    return new Error("The server disconnected.");
  }

  #takeLine(line: string): void {
    const [, field, value = ""] = /^([^:]*)(?:: ?(.*))?$/s.exec(line) as string[];
    if (field === "data") this.#data.push(value);
    else if (field === "event") this.#type = value;
    else if (field === "id") this.#lastEventId = value;
    else if (field === "retry" && /^\d+$/.test(value))
      this.#retryMs = Math.min(Math.max(+value, MIN_RETRY_MS), MAX_RETRY_MS);
    if (line !== "") return;
    const data = this.#data.splice(0).join("\n");
    const type = this.#type ?? "message";
    this.#type = undefined;
    if (data === "" || this.#state === STATES.CLOSED) return;
    const origin = this.#url === "" ? null : new URL(this.#url).origin;
    fireEvent(this, new MessageEvent(type, { data, origin, lastEventId: this.#lastEventId }));
  }

  #report(error: unknown, nextState: number): void {
    if (this.#state === STATES.CLOSED) return;
    this.#state = nextState;
    if (nextState === STATES.CLOSED) abortSignal(this.#closed, error);
    fireEvent(this, new ErrorEvent("error", { error }), true);
  }
}
defineHandlers(EventSource, ["open", "message", "error"]);
defineInterface(EventSource, "EventSource");
defineReadonly(EventSource, STATES);
defineReadonly(EventSource.prototype, STATES);
