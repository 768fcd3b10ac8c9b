// `http.ServerResponse`: becomes a web `Response`, which is a stream only if the body is written in pieces.
import { STATUS_CODES } from "unenv/node/internal/http/constants";
import { Response } from "../../../http/response.ts";
import { type Bytes, copyBytes } from "../../../web/bytes.ts";
import { NativeSource, streamOf } from "../../../web/streams/index.ts";
import { ignore } from "../../../web/streams/promises.ts";
import { nodeError, unimplemented } from "../../errors.ts";
import type { Done } from "../../stream/classes.ts";
import type { IncomingMessage } from "./incoming.ts";
import { assertHeadersUnsent, mergeHeaders, NOT_HEADER_TEXT, OutgoingMessage, webHeadersOf } from "./outgoing.ts";

export let webResponseOf: (response: ServerResponse) => Promise<Response>;

export class ServerResponse extends OutgoingMessage {
  statusCode = 200;
  statusMessage: string | undefined;
  readonly #response = Promise.withResolvers<Response>();
  #head: { status: number; statusText: string } | undefined;
  #isAnswered = false;
  #source: NativeSource | undefined;
  /** What `Content-Length` still allows. */
  #roomBytes = Infinity;
  #resume: Done | undefined;

  static {
    webResponseOf = (response) => response.#response.promise;
  }

  constructor(
    readonly req: IncomingMessage,
    options?: { highWaterMark?: number },
  ) {
    super({ highWaterMark: options?.highWaterMark });
    this.socket = req.socket;
    this._hasBody = req.method !== "HEAD";
    this.#response.promise.catch(ignore);
    // The error goes to the client, so it needs no listener of the app's.
    this.on("error", ignore);
  }

  override _implicitHeader(): void {
    this.writeHead(this.statusCode);
  }

  writeHead(statusCode: number, reason?: unknown, headers?: unknown): this {
    assertHeadersUnsent(this, "write");
    const status = statusCode | 0;
    if (status < 200 || status > 999) {
      throw nodeError("ERR_HTTP_INVALID_STATUS_CODE", `Invalid status code: ${statusCode}`, RangeError);
    }
    const statusText =
      typeof reason === "string" ? reason : this.statusMessage || Reflect.get(STATUS_CODES, status) || "unknown";
    if (NOT_HEADER_TEXT.test(statusText))
      throw nodeError("ERR_INVALID_CHAR", "Invalid character in statusMessage", TypeError);
    mergeHeaders(this, typeof reason === "string" ? headers : (headers ?? reason));
    this.statusCode = status;
    this.statusMessage = statusText;
    if (status === 204 || status === 205 || status === 304) this._hasBody = false;
    this.#head = { status, statusText };
    this.#roomBytes = this.hasHeader("content-length") ? Number(this.getHeader("content-length")) : Infinity;
    this._header = `HTTP/1.1 ${status} ${statusText}\r\n\r\n`;
    return this;
  }

  writeHeader(statusCode: number, reason?: unknown, headers?: unknown): this {
    return this.writeHead(statusCode, reason, headers);
  }

  override flushHeaders(): void {
    super.flushHeaders();
    this.#startStream();
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    const bytes = copyBytes(chunk.length > this.#roomBytes ? chunk.subarray(0, this.#roomBytes) : chunk);
    this.#roomBytes -= bytes.length;
    const isWhole = this.finished && this.writableLength <= chunk.length;
    if (isWhole && !this.#isAnswered) this.#answer(bytes);
    this.#startStream();
    this.#source?.push(bytes);
    if ((this.#source?.queuedBytes ?? 0) > this.writableHighWaterMark) this.#resume = done;
    else done();
  }

  override _final(done: Done): void {
    if (!this.#isAnswered) this.#answer(new Uint8Array(0));
    this.#source?.close();
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    if (error === null && this.finished && this.writableLength === 0) return this._final(done);
    if (!this.writableFinished) {
      const cause = error ?? new Error("The response was destroyed before it was finished.");
      this.#response.reject(cause);
      this.#source?.fail(cause);
    }
    done(error);
  }

  #startStream(): void {
    if (this.#isAnswered) return;
    if (!this._hasBody) return this.#answer(null);
    const consumed = (): void => {
      const resume = this.#resume;
      if (resume === undefined || source.queuedBytes > this.writableHighWaterMark) return;
      this.#resume = undefined;
      void Promise.resolve().then(() => resume());
    };
    const lengthBytes = Number(this.getHeader("content-length"));
    const isKnown = Number.isSafeInteger(lengthBytes) && lengthBytes >= 0;
    const source = new NativeSource({ consumed, cancel: () => this.destroy() }, isKnown ? lengthBytes : undefined);
    this.#source = source;
    this.#answer(streamOf(source));
  }

  #answer(body: Bytes | object | null): void {
    this.#isAnswered = true;
    try {
      const headers = webHeadersOf(this);
      const hasLength = headers.has("content-length") || headers.has("transfer-encoding");
      if (!headers.has("connection")) headers.set("connection", "keep-alive");
      if (this._hasBody && !hasLength) {
        if (this._contentLength === null) headers.set("transfer-encoding", "chunked");
        else headers.set("content-length", `${this._contentLength}`);
      }
      // A Node server that names an encoding has applied it.
      this.#response.resolve(
        new Response(this._hasBody ? body : null, { ...this.#head, headers, encodeBody: "manual" }),
      );
    } catch (error) {
      this.destroy(error);
    }
  }
}

Object.assign(
  ServerResponse.prototype,
  unimplemented("", "assignSocket detachSocket writeContinue writeProcessing writeEarlyHints"),
);
