// Runs a `fetch` handler for one request, and sends back what comes of it.
import { core } from "ext:core/mod.js";
import { INTERNAL, isObject } from "../core/conversions.ts";
import { toFailure } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import { logUncaught, traceOf } from "../core/log.ts";
import type { Message, Port } from "../core/port.ts";
import { FailureFlag } from "../core/protocol.ts";
import type { BodySource } from "../transport/body-source.ts";
import { type Input, isContent } from "../transport/chunks.ts";
import type { PumpObserver } from "../transport/port-writer.ts";
import { abortSignal, createSignal } from "../web/abort.ts";
import { abortableOf } from "../web/abortable.ts";
import { DOMException } from "../web/dom-exception.ts";
import { assertUnused } from "./body.ts";
import { networkFetcher } from "./fetcher.ts";
import { Request, type RequestState } from "./request.ts";
import { isResponse, responseState } from "./response.ts";
import { FROM_CLIENT, readRequest, writeResponse, writeUpgrade } from "./wire.ts";

/** Call it in the callee's frame. `done` is called once, when the reply is sent or the caller has gone. */
export function serveRequest(message: Message, handler: (request: Request) => unknown, done: () => void): void {
  const request = readRequest(message);
  request.fetcher = networkFetcher;
  if (flags.enable_request_signal) {
    request.signal = createSignal();
    abortableOf(request.signal, "Request").ignoredByFetch = !flags.request_signal_passthrough;
  }
  const exchange = new Exchange(message, request, done);
  try {
    const result = handler(new Request(INTERNAL, request));
    if (isResponse(result)) exchange.respond(result);
    else if (isThenable(result)) exchange.await(result);
    else throw new TypeError("Callback returned incorrect type; expected 'Promise'");
  } catch (thrown) {
    exchange.fail(thrown);
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return isObject(value) && typeof (value as PromiseLike<unknown>).then === "function";
}

/** As in workerd, a locked body fails after the status and the headers have gone. */
function takeBody(source: BodySource): Input {
  try {
    return source.take(true);
  } catch (error) {
    if (!source.locked) throw error;
    return { lengthBytes: undefined, read: () => Promise.reject(error), cancel() {} };
  }
}

class Exchange implements PumpObserver {
  readonly #reply: Port;
  readonly #isFromClient: boolean;
  readonly #request: RequestState;
  readonly #done: () => void;

  constructor(message: Message, request: RequestState, done: () => void) {
    this.#reply = message.ports[0];
    this.#isFromClient = (message.code & FROM_CLIENT) !== 0;
    this.#request = request;
    this.#done = done;
  }

  await(result: PromiseLike<unknown>): void {
    Promise.resolve(result).then(
      (response) => this.respond(response),
      (thrown) => this.fail(thrown),
    );
    this.#reply.listen(() => {
      this.abandoned();
      this.#done();
    });
  }

  respond(result: unknown): void {
    try {
      if (!isResponse(result)) {
        throw new TypeError("Incorrect type for Promise: the Promise did not resolve to 'Response'.");
      }
      const response = responseState(result);
      if (response.status === 0) {
        throw new TypeError("Return value from serve handler must not be an error response (like Response.error())");
      }
      if (!this.#reply.open) return;
      assertUnused(response);
      const body = response.source && takeBody(response.source);
      const isUpgrade = response.webSocket !== null;
      this.#reply.finish(isUpgrade ? writeUpgrade(response, this.#request) : writeResponse(response, body, this));
      if (body === undefined || isContent(body)) this.ended();
    } catch (thrown) {
      return this.fail(thrown);
    }
    this.#done();
  }

  fail(thrown: unknown): void {
    this.failed(thrown);
    if (!this.#reply.open) return;
    const failure = toFailure(thrown, FailureFlag.Remote);
    this.#reply.finish(this.#isFromClient ? { ...failure, body: traceOf(thrown) } : failure);
    this.#request.source?.expire("Can't read from request stream after responding with an exception.");
    this.#done();
  }

  failed(thrown: unknown): void {
    // The handler that first threw it has logged it, unless its object was reset.
    const isLogged = core.isNativeError(thrown) && "remote" in thrown && !("durableObjectReset" in thrown);
    if (!isLogged) logUncaught(thrown);
  }

  abandoned(): void {
    const { source, signal } = this.#request;
    source?.expire("Can't read from request stream because client disconnected.");
    if (signal !== undefined) abortSignal(signal, new DOMException("The client has disconnected", "AbortError"));
  }

  ended(): void {
    this.#request.source?.expire("Can't read from request stream after response has been sent.");
  }
}
