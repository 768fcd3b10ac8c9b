// `R2Object`, `R2ObjectBody` and `R2Checksums`, under workerd's own names for them.
import { assertInternal, defineInterface, illegalInvocation, INTERNAL, isObject, parameterError, raise } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { Adopter, type ReadonlyConstructor, readonlyConstructor } from "../core/readonly.ts";
import { Body, type BodyState } from "../http/body.ts";
import { keyOf, normalizeValue, without } from "../http/header-lines.ts";
import { isHeaders, listOf } from "../http/headers.ts";
import { defineExternal } from "../rpc/externals.ts";
import { HostTag } from "../serialization/format.ts";
import { defineHostType } from "../serialization/host-types.ts";
import { dataCloneError } from "../serialization/intrinsics.ts";
import { BodySource } from "../transport/body-source.ts";
import { type Blob, makeBlob } from "../web/blob.ts";
import type { Bytes } from "../web/bytes.ts";
import type { ReadableStream } from "../web/streams/index.ts";
import { HTTP_HEADERS, type StoredHttpMetadata } from "./options.ts";
import { customerKeyMd5, type Entry, type Hash, type Span } from "./wire.ts";

type Digests = Partial<Record<Hash, string>>;

const NOTHING = "{}";
const MD5_DIGITS = 32;
const CHECKSUM_FIELDS: readonly Hash[] = ["sha512", "sha384", "sha256", "sha1", "md5"];
const OBJECT_FIELDS = "ssecKeyMd5 storageClass range customMetadata httpMetadata uploaded checksums httpEtag etag size version key".split(" ");

const { parse } = JSON;

const parsed = <Fields>(json: string): Fields => (json === NOTHING ? {} : parse(json)) as Fields;
const bufferOf = (hex: string | undefined): ArrayBuffer | undefined => (hex === undefined ? undefined : Uint8Array.fromHex(hex).buffer);

/** Before this flag, a dictionary has only the fields that have values. */
export function dictionary<Fields extends object>(fields: Fields): Fields {
  if (flags.enable_fast_jsg_struct) return fields;
  const present: Partial<Fields> = {};
  for (const name of Object.keys(fields) as (keyof Fields)[]) if (fields[name] !== undefined) present[name] = fields[name];
  return present as Fields;
}

/** workerd's prototypes list `constructor` last. */
export function defineClass(type: { readonly prototype: object }, name: string): void {
  Reflect.deleteProperty(type.prototype, "constructor");
  Object.defineProperty(type.prototype, "constructor", { value: type, writable: true, configurable: true });
  defineInterface(type, name);
}

class WithDigests extends Adopter {
  readonly #digests: Digests;

  constructor(object: object, digests: Digests) {
    super(object);
    this.#digests = digests;
  }

  static {
    defineExternal<WithDigests, Digests>({ matches: (value) => #digests in value, pack: (value) => value.#digests, unpack: checksumsOf });
  }

  static of(self: unknown): Digests {
    return isObject(self) && #digests in self ? self.#digests : raise(illegalInvocation());
  }
}

class Checksums {
  constructor() {
    assertInternal(undefined);
  }

  toJSON(): Digests {
    const { md5, sha1, sha256, sha384, sha512 } = WithDigests.of(this);
    return dictionary({ md5, sha1, sha256, sha384, sha512 });
  }
}
defineClass(Checksums, "Checksums");

const [readSha512, readSha384, readSha256, readSha1, readMd5] = CHECKSUM_FIELDS.map((hash) => (self: object) => bufferOf(WithDigests.of(self)[hash]));
let NativeChecksums: ReadonlyConstructor | undefined;

function checksumsOf(digests: Digests): object {
  NativeChecksums ??= readonlyConstructor("Checksums", Checksums.prototype, CHECKSUM_FIELDS);
  const { md5, sha1, sha256, sha384, sha512 } = digests;
  return new WithDigests(new NativeChecksums(sha512 && readSha512, sha384 && readSha384, sha256 && readSha256, sha1 && readSha1, md5 && readMd5), digests);
}

function httpMetadataOf(json: string): object {
  const { contentType, contentLanguage, contentDisposition, contentEncoding, cacheControl, cacheExpiry: expiryMs } = parsed<StoredHttpMetadata>(json);
  const cacheExpiry = expiryMs === undefined ? undefined : new Date(expiryMs);
  return dictionary({ contentType, contentLanguage, contentDisposition, contentEncoding, cacheControl, cacheExpiry });
}

class WithEntry extends Adopter {
  readonly #entry: Entry;
  readonly #span: Span | undefined;
  readonly #source: BodySource | undefined;

  constructor(object: object, entry: Entry, span: Span | undefined, source: BodySource | undefined) {
    super(object);
    this.#entry = entry;
    this.#span = span;
    this.#source = source;
  }

  static {
    defineExternal<WithEntry, [Entry, Span | undefined, ReadableStream | undefined]>({
      matches: (value) => #entry in value,
      pack: (value) => [value.#entry, value.#span, value.#source?.stream],
      unpack: ([entry, span, body]) => objectOf(entry, span, body && BodySource.ofStream(body)),
    });
  }

  static of(self: unknown): Entry {
    return isObject(self) && #entry in self ? self.#entry : raise(illegalInvocation());
  }

  static sourceOf(self: unknown): BodySource {
    return (isObject(self) && #source in self && self.#source) || raise(illegalInvocation());
  }
}

const storedHttpMetadata = (self: unknown): StoredHttpMetadata => parsed(WithEntry.of(self)[7]);

export class HeadResult {
  constructor() {
    assertInternal(undefined);
  }

  writeHttpMetadata(headers: unknown = undefined): void {
    const metadata = storedHttpMetadata(this);
    if (!isHeaders(headers)) throw parameterError("HeadResult", "writeHttpMetadata", 1, "Headers");
    const list = listOf(headers);
    const set = (name: string, value: string | undefined): void => {
      if (value !== undefined) list.lines = without(list.lines, keyOf(name)) + keyOf(name) + normalizeValue(value);
    };
    for (const [field, name] of Object.entries(HTTP_HEADERS)) set(name, metadata[field as keyof typeof HTTP_HEADERS]);
    if (metadata.cacheExpiry !== undefined) set("expires", new Date(metadata.cacheExpiry).toUTCString());
  }
}
defineClass(HeadResult, "HeadResult");

const { arrayBuffer, bytes, json, text } = Body.prototype;
const { sourceOf } = WithEntry;
const bodyOf = (self: unknown): Body => new Body(INTERNAL, { source: sourceOf(self) } as BodyState);

class GetResult extends HeadResult {
  get body(): ReadableStream {
    return sourceOf(this).stream;
  }

  get bodyUsed(): boolean {
    return sourceOf(this).used;
  }

  arrayBuffer(): Promise<ArrayBuffer> {
    return arrayBuffer.call(bodyOf(this));
  }

  bytes(): Promise<Bytes> {
    return bytes.call(bodyOf(this));
  }

  text(): Promise<string> {
    return text.call(bodyOf(this));
  }

  json(): Promise<unknown> {
    return json.call(bodyOf(this));
  }

  blob(): Promise<Blob> {
    return bytes.call(bodyOf(this)).then((all) => makeBlob(all, storedHttpMetadata(this).contentType));
  }
}
defineClass(GetResult, "GetResult");

function readChecksums(self: object): object {
  const entry = WithEntry.of(self);
  const digests = parsed<Digests>(entry[6]);
  if (entry[3].length === MD5_DIGITS) digests.md5 = entry[3];
  return checksumsOf(digests);
}

let NativeHeadResult: ReadonlyConstructor | undefined;
let NativeGetResult: ReadonlyConstructor | undefined;

export function objectOf(entry: Entry, span?: Span, source?: BodySource): HeadResult {
  const Native =
    source === undefined
      ? (NativeHeadResult ??= readonlyConstructor("HeadResult", HeadResult.prototype, OBJECT_FIELDS))
      : (NativeGetResult ??= readonlyConstructor("GetResult", GetResult.prototype, OBJECT_FIELDS));
  const [key, version, size, etag, uploadedMs, storageClass, checksums, http, custom] = entry;
  const object = new Native(
    customerKeyMd5(checksums),
    storageClass,
    span && dictionary({ offset: span[0], length: span[1], suffix: undefined }),
    parsed(custom),
    httpMetadataOf(http),
    new Date(uploadedMs),
    readChecksums,
    `"${etag}"`,
    etag,
    size,
    version,
    key,
  );
  return new WithEntry(object, entry, span, source) as object as HeadResult;
}

export function refuseToSerialize(prototype: object, message: string): void {
  const refuse = (): never => raise(dataCloneError(message));
  defineHostType<object>({ tag: HostTag.R2, prototype, write: refuse, read: refuse });
}

for (const { prototype } of [HeadResult, Checksums]) refuseToSerialize(prototype, "R2 resources can only be serialized for RPC.");
