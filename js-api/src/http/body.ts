// `Body`: what `Request` and `Response` share.
import { assertInternal, defineInterface, INTERNAL, isObject } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { BodySource } from "../transport/body-source.ts";
import { type Input, isContent, ownBytes, readToEnd } from "../transport/chunks.ts";
import { type Blob, blobBytes, isBlob, makeBlob } from "../web/blob.ts";
import { type Bytes, copyBytes, isBufferSource } from "../web/bytes.ts";
import { decodeUtf8 } from "../web/encoding.ts";
import { encodeFormData, type FormData, isFormData, parseFormData } from "../web/form-data.ts";
import { blobTypeOf } from "../web/mime-type.ts";
import { isReadableStream, ReadableStream } from "../web/streams/index.ts";
import { isURLSearchParams } from "../web/url.ts";
import type { CfHolder } from "./cf.ts";
import { CONTENT_TYPE, normalizeValue, valueOf, withDefault } from "./header-lines.ts";
import { type HeaderList, Headers } from "./headers.ts";

export interface BodyState extends HeaderList, CfHolder {
  /** Made when first asked for. */
  headers: Headers | undefined;
  source: BodySource | undefined;
  /** The body was given as text or a buffer, not as a stream. */
  buffered: boolean;
}

export function headersOf(state: BodyState): Headers {
  return (state.headers ??= new Headers(INTERNAL, state));
}

export class Body {
  readonly #state: BodyState;

  constructor(key: unknown = undefined, state?: BodyState) {
    assertInternal(key);
    this.#state = state!;
  }

  get body(): ReadableStream | null {
    return this.#state.source?.stream ?? null;
  }

  get bodyUsed(): boolean {
    return this.#state.source?.used ?? false;
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await toBytes(consume(this.#state))).buffer;
  }

  async bytes(): Promise<Bytes> {
    return await toBytes(consume(this.#state));
  }

  async text(): Promise<string> {
    const input = consume(this.#state);
    return toText(isContent(input) ? input : await readToEnd(input));
  }

  async json(): Promise<unknown> {
    const input = consume(this.#state);
    return JSON.parse(toText(isContent(input) ? input : await readToEnd(input)));
  }

  async formData(): Promise<FormData> {
    assertUnused(this.#state);
    const type = valueOf(this.#state.lines, CONTENT_TYPE);
    if (type === null) throw new TypeError("Parsing a Body as FormData requires a Content-Type header.");
    return parseFormData(await toBytes(consume(this.#state)), type);
  }

  async blob(): Promise<Blob> {
    const bytes = await toBytes(consume(this.#state));
    const type = valueOf(this.#state.lines, CONTENT_TYPE) ?? "";
    return makeBlob(bytes, flags.blob_standard_mime_type ? blobTypeOf(type) : type);
  }
}
defineInterface(Body, "Body");

export function assertUnused({ source }: BodyState): void {
  if (!source?.used) return;
  throw new TypeError(
    "Body has already been used. It can only be used once. Use tee() first if you need to read it twice.",
  );
}

function consume(state: BodyState): Input {
  assertUnused(state);
  if (state.source?.locked) throw new TypeError("This ReadableStream is currently locked to a reader.");
  return state.source?.take() ?? "";
}

function toBytes(input: Input): Bytes | Promise<Bytes> {
  return isContent(input) ? ownBytes(input) : readToEnd(input);
}

function toText(content: string | Bytes): string {
  const stripsBom = flags.strip_bom_in_read_all_text;
  if (typeof content !== "string") return decodeUtf8(content, !stripsBom);
  return (stripsBom && content.charCodeAt(0) === 0xfeff ? content.slice(1) : content).toWellFormed();
}

/** Gives `state` the body that `init` stands for, and the content type that goes with it unless it has one. */
export function setBody(state: BodyState, init: unknown): void {
  if (!isObject(init)) return setContent(state, `${init}`, "text/plain;charset=UTF-8");
  if (isReadableStream(init)) return setStream(state, BodySource.ofStream(init));
  if (isBufferSource(init)) return setContent(state, copyBytes(init), "");
  if (isBlob(init)) return setContent(state, blobBytes(init), normalizeValue(init.type));
  if (isURLSearchParams(init)) return setContent(state, `${init}`, "application/x-www-form-urlencoded;charset=UTF-8");
  if (isFormData(init)) {
    const { bytes, contentType } = encodeFormData(init);
    return setContent(state, bytes, contentType);
  }
  if (isIterableBody(init)) setStream(state, BodySource.ofStream(ReadableStream.from(init)));
  else setBody(state, `${init}`);
}

function setContent(state: BodyState, content: string | Bytes, type: string): void {
  state.source = BodySource.of(content);
  state.buffered = true;
  if (type !== "") state.lines = withDefault(state.lines, CONTENT_TYPE, type);
}

export function setStream(state: BodyState, source: BodySource): void {
  if (source.used) {
    throw new TypeError("This ReadableStream is disturbed (has already been read from), and cannot be used as a body.");
  }
  if (source.locked) throw new TypeError("This ReadableStream is locked to a reader, and cannot be used as a body.");
  state.source = source;
  state.buffered = false;
}

function isIterableBody(value: object): value is AsyncIterable<unknown> {
  if (!flags.fetch_iterable_type_support || value instanceof String) return false;
  if (typeof Reflect.get(value, Symbol.asyncIterator) === "function") return true;
  const prefersText =
    flags.fetch_iterable_type_support_override_adjustment &&
    !Array.isArray(value) &&
    (value.toString !== Object.prototype.toString || Reflect.get(value, Symbol.toPrimitive) !== undefined);
  return !prefersText && typeof Reflect.get(value, Symbol.iterator) === "function";
}

/** Leaves one copy of the body in `state`, and returns the other. */
export function cloneBody(state: BodyState): BodySource | undefined {
  if (state.source === undefined) return undefined;
  const [kept, copy] = state.source.tee();
  state.source = kept;
  return copy;
}
