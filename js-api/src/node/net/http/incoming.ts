// `http.IncomingMessage`: a server's request or a client's response, read from a web body.
import { copyBytes } from "../../../web/bytes.ts";
import { BytesReader, type ReadableStream } from "../../../web/streams/index.ts";
import { asBuffer } from "../../buffer/buffer.ts";
import type { Listener } from "../../events/emitter.ts";
import { type Done, Readable } from "../../stream/classes.ts";

/** Of several, Node keeps the first. */
const SINGLE_HEADERS = new Set(
  (
    "age authorization content-length content-type etag expires from host if-modified-since if-unmodified-since " +
    "last-modified location max-forwards proxy-authorization referer retry-after server user-agent"
  ).split(" "),
);

/** `lines` are as in http/header-lines.ts, where a header that came twice has not been joined. */
export let fillMessage: (message: IncomingMessage, lines: string, body: ReadableStream | null) => void;

export class IncomingMessage extends Readable {
  url = "";
  method: string | null = null;
  statusCode: number | null = null;
  statusMessage: string | null = null;
  httpVersionMajor = 1;
  httpVersionMinor = 1;
  httpVersion = "1.1";
  complete = false;
  aborted = false;
  rawHeaders: string[] = [];
  rawTrailers: string[] = [];
  trailers = {};
  trailersDistinct = {};
  joinDuplicateHeaders = false;
  cloudflare: { cf?: unknown; env?: unknown; ctx?: unknown } = { cf: undefined, env: undefined, ctx: undefined };
  socket: unknown;
  /** Not private, because frameworks read `headers` through objects that only inherit from a message. */
  declare _headers: Record<string, string | string[]> | undefined;
  #body: ReadableStream | null = null;
  #reader: BytesReader | undefined;

  static {
    fillMessage = (message, lines, body) => {
      const pairs = Array.from(lines.matchAll(/\n([^:]+):([^\n]*)/g), ([, name, value]) => [name, value]);
      message.rawHeaders = pairs.toSorted(([a], [b]) => (a < b ? -1 : Number(a > b))).flat();
      message._headers = undefined;
      message.#body = body;
    };
  }

  constructor(socket?: unknown) {
    super();
    this.socket = socket;
  }

  get connection(): unknown {
    return this.socket;
  }

  set connection(socket: unknown) {
    this.socket = socket;
  }

  get headers(): Record<string, string | string[]> {
    return (this._headers ??= Object.fromEntries(
      Object.entries(this.headersDistinct).map(([name, values]) => {
        if (name === "set-cookie") return [name, values];
        if (SINGLE_HEADERS.has(name) && !this.joinDuplicateHeaders) return [name, values[0]];
        return [name, values.join(name === "cookie" ? "; " : ", ")];
      }),
    ));
  }

  set headers(headers: Record<string, string | string[]>) {
    this._headers = headers;
  }

  get headersDistinct(): Record<string, string[]> {
    const { rawHeaders = [] } = this;
    const distinct = new Map<string, string[]>();
    for (let i = 0; i < rawHeaders.length; i += 2) {
      const name = rawHeaders[i].toLowerCase();
      if (!distinct.get(name)?.push(rawHeaders[i + 1])) distinct.set(name, [rawHeaders[i + 1]]);
    }
    return Object.fromEntries(distinct);
  }

  set headersDistinct(value: Record<string, string[]>) {
    Object.defineProperty(this, "headersDistinct", { value, writable: true, configurable: true });
  }

  setTimeout(_delayMs: number, listener?: Listener): this {
    return listener ? this.on("timeout", listener) : this;
  }

  override _read(): void {
    const take = (bytes?: Uint8Array): void => {
      this.complete = bytes === undefined;
      if (bytes?.length === 0) this._read();
      else this.push(bytes === undefined ? null : asBuffer(copyBytes(bytes)));
    };
    if (this.#body === null) take();
    else
      (this.#reader ??= new BytesReader(this.#body, true)).read().then(take, (error: unknown) => this.destroy(error));
  }

  override _destroy(error: Error | null, done: Done): void {
    if (!this.readableEnded) {
      this.aborted = true;
      if (this.#body !== null && !this.#body.locked) this.#reader = new BytesReader(this.#body);
      this.#reader?.cancel(error);
      this.emit("aborted");
    }
    done(this.listenerCount("error") > 0 ? error : null);
  }
}
