// The options of R2's methods, converted and checked as workerd does. All of a dictionary is converted before any check.
import { core } from "ext:core/mod.js";
import { fieldError, isObject, raise, toDictionary } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { valueOf } from "../http/header-lines.ts";
import { type Headers, isHeaders, listOf } from "../http/headers.ts";
import { Arguments, toInt32 } from "../storage/arguments.ts";
import { type Bytes, copyBytes, isBufferSource } from "../web/bytes.ts";
import { decodeUtf8, encodeWtf8 } from "../web/encoding.ts";
import { parseEtags } from "./etags.ts";
import { type Checksum, type Condition, type CustomerKey, type Description, type Hash, HASHES, type Listing, type Range } from "./wire.ts";

type Fields = Partial<Record<string, unknown>>;

export const HTTP_HEADERS = {
  contentType: "content-type",
  contentLanguage: "content-language",
  contentDisposition: "content-disposition",
  contentEncoding: "content-encoding",
  cacheControl: "cache-control",
} as const;

export type StoredHttpMetadata = { -readonly [Name in keyof typeof HTTP_HEADERS]?: string } & { cacheExpiry?: number };

const CUSTOMER_KEY_BYTES = 32;
/** What workerd's request has in place of no limit. */
const NO_LIMIT = -1;

/** A lone surrogate does not survive workerd's trip through UTF-8. */
export function wellFormed(text: string): string {
  return text.isWellFormed() ? text : decodeUtf8(encodeWtf8(text));
}

/** One dictionary of options, under the name that workerd's errors give it. */
export class Dictionary {
  constructor(
    readonly name: string,
    readonly fields: Fields,
  ) {}

  /** Undefined if the field is. `convert` gives undefined for a value that is not of `type`. */
  get<Value>(field: string, type: string, convert: (value: unknown) => Value | undefined): Value | undefined {
    const value = this.fields[field];
    return value === undefined ? undefined : (convert(value) ?? raise(fieldError(this.name, field, type)));
  }

  text(field: string): string | undefined {
    return this.get(field, "string", (value) => wellFormed(`${value}`));
  }

  strictText(field: string): string | undefined {
    return this.get(field, "string", (value) => (typeof value === "string" ? wellFormed(value) : undefined));
  }

  timeMs(field: string): number | undefined {
    const convert = (value: unknown): number | undefined =>
      typeof value === "number" || core.isDate(value) ? new Arguments("", "", [value]).timeMs(1) : undefined;
    return this.get(field, "date", convert);
  }

  /** The lines of a `Headers`, or what `read` makes of a dictionary. */
  orHeaders<Value>(field: string, name: string, read: (inner: Dictionary) => Value): Value | string | undefined {
    return this.get(field, `${name} or Headers`, (value) => {
      if (isHeaders(value)) return listOf(value as Headers).lines;
      const fields = toDictionary(value as Fields | null);
      return fields && read(new Dictionary(name, fields));
    });
  }
}

const header = (lines: string, name: string): string | undefined => valueOf(lines, `\n${name}:`) ?? undefined;

function headerTimeMs(lines: string, name: string): number | undefined {
  const text = header(lines, name);
  return text === undefined ? undefined : Date.parse(text) || 0;
}

function headerEtags(lines: string, name: string): string[] | undefined {
  const text = header(lines, name);
  const tags = text === undefined ? undefined : parseEtags(text);
  return tags?.length === 0 ? raise(new Error(`Invalid ETag in ${name} header`)) : tags;
}

function singleEtag(tag: string | undefined): string[] | undefined {
  if (tag?.startsWith('"') && tag.endsWith('"')) throw new TypeError(`Conditional ETag should not be wrapped in quotes (${tag}).`);
  return tag === undefined ? undefined : [tag === "*" ? tag : `"${tag}"`];
}

/** Each of these readers converts at once, and returns the check. */
function readCondition(options: Dictionary): () => Condition | undefined {
  const given = options.orHeaders("onlyIf", "Conditional", (inner) => ({
    match: inner.strictText("etagMatches"),
    noMatch: inner.strictText("etagDoesNotMatch"),
    beforeMs: inner.timeMs("uploadedBefore"),
    afterMs: inner.timeMs("uploadedAfter"),
    inSeconds: Boolean(inner.fields.secondsGranularity),
  }));
  return () => {
    if (given === undefined) return undefined;
    if (typeof given === "string") {
      const [matches, doesNotMatch] = [headerEtags(given, "if-match"), headerEtags(given, "if-none-match")];
      const [beforeMs, afterMs] = [headerTimeMs(given, "if-unmodified-since"), headerTimeMs(given, "if-modified-since")];
      return { matches, doesNotMatch, beforeMs, afterMs, inSeconds: true };
    }
    const { match, noMatch, ...times } = given;
    return { matches: singleEtag(match), doesNotMatch: singleEtag(noMatch), ...times };
  };
}

function checkCount(value: number | undefined, name: string, topic = "range"): void {
  if (value === undefined) return;
  const shown = `${value}`.replace("NaN", "nan").replace("Infinity", "inf").replace("e+", "e");
  if (!(value >= 0)) throw new RangeError(`Invalid ${topic}. ${name} (${shown}) must be greater than or equal to 0.`);
  if (Math.trunc(value) !== value) throw new RangeError(`Invalid range. ${name} (${shown}) must be an integer, not floating point.`);
}

function readRange(options: Dictionary): () => Range | string | undefined {
  const given = options.orHeaders("range", "Range", (inner): Range => {
    const number = (field: string): number | undefined => inner.get(field, "number", (value) => +(value as number));
    return { offset: number("offset"), length: number("length"), suffix: number("suffix") };
  });
  return () => {
    if (typeof given !== "object") return given === undefined ? undefined : header(given, "range");
    checkCount(given.offset, "Starting offset");
    checkCount(given.length, "Length");
    if (given.suffix !== undefined && given.offset !== undefined) throw new TypeError("Suffix is incompatible with offset.");
    if (given.suffix !== undefined && given.length !== undefined) throw new TypeError("Suffix is incompatible with length.");
    checkCount(given.suffix, "Suffix", "suffix");
    return given;
  };
}

export function readCustomerKey(options: Dictionary): () => CustomerKey {
  const key = options.get("ssecKey", "", (value) => (isBufferSource(value) ? copyBytes(value) : `${value}`));
  return () => {
    if (key === undefined) return undefined;
    if (typeof key === "string" && !/^[0-9a-f]+$/.test(key)) throw new Error("SSE-C Key has invalid format");
    if ((typeof key === "string" ? key.length / 2 : key.length) !== CUSTOMER_KEY_BYTES) throw new Error("SSE-C Key must be 32 bytes in length");
    return typeof key === "string" ? key : key.toHex();
  };
}

function readHttpMetadata(options: Dictionary): string {
  const metadata: StoredHttpMetadata = Object.create(null) as object;
  const fields = Object.entries(HTTP_HEADERS) as [keyof typeof HTTP_HEADERS, string][];
  const lines = options.orHeaders("httpMetadata", "HttpMetadata", (inner) => {
    for (const [field] of fields) metadata[field] = inner.text(field);
    metadata.cacheExpiry = inner.timeMs("cacheExpiry");
    return metadata;
  });
  if (typeof lines === "string") {
    for (const [field, name] of fields) metadata[field] = header(lines, name);
    metadata.cacheExpiry = headerTimeMs(lines, "expires");
  }
  return JSON.stringify(metadata);
}

function readCustomMetadata(options: Dictionary): string {
  const convert = (given: unknown): string | undefined => {
    if (!isObject(given) || Array.isArray(given)) return undefined;
    const metadata = Object.create(null) as Record<string, string>;
    for (const [name, value] of Object.entries(given)) metadata[wellFormed(name)] = wellFormed(`${value}`);
    return JSON.stringify(metadata);
  };
  return options.get("customMetadata", "object", convert) ?? "{}";
}

function checkedChecksum(hash: Hash, value: Bytes | string): Checksum {
  const { name, bytes } = HASHES[hash];
  if (typeof value !== "string") {
    return value.length === bytes ? [hash, value.toHex()] : raise(new TypeError(`${name} is ${bytes} bytes, not ${value.length}`));
  }
  const digits = core.byteLength(value);
  if (digits !== 2 * bytes) throw new TypeError(`${name} is ${2 * bytes} hex characters, not ${digits}`);
  if (!/^[0-9a-f]+$/i.test(value)) throw new TypeError(`Provided ${name} wasn't a valid hex string`);
  return [hash, value.toLowerCase()];
}

function readChecksum(options: Dictionary): () => Checksum | undefined {
  const given: [Hash, Bytes | string][] = [];
  const convert = (value: unknown): Bytes | string | undefined =>
    isBufferSource(value) ? copyBytes(value) : typeof value === "string" ? value : undefined;
  for (const hash of Object.keys(HASHES) as Hash[]) {
    const value = options.get(hash, "BufferSource or string", convert);
    if (value !== undefined) given.push([hash, value]);
  }
  return () => {
    const first = given.length === 0 ? undefined : checkedChecksum(...given[0]);
    return given.length > 1 ? raise(new TypeError("You cannot specify multiple hashing algorithms.")) : first;
  };
}

export function getOptions(options: Dictionary): [Condition | undefined, Range | string | undefined, CustomerKey] {
  const [condition, range, key] = [readCondition(options), readRange(options), readCustomerKey(options)];
  return [condition(), range(), key()];
}

export function description(options: Dictionary): Description {
  const [http, custom] = [readHttpMetadata(options), readCustomMetadata(options)];
  return [options.text("storageClass") ?? "", http, custom];
}

export function putOptions(options: Dictionary): () => [Description, Condition | undefined, Checksum | undefined, CustomerKey] {
  const [condition, described, checksum, key] = [readCondition(options), description(options), readChecksum(options), readCustomerKey(options)];
  return () => [described, condition(), checksum(), key()];
}

export function listOptions(options: Dictionary): Listing {
  const limit = options.get("limit", "integer", toInt32);
  const [prefix, cursor, delimiter, startAfter] = ["prefix", "cursor", "delimiter", "startAfter"].map((field) => options.strictText(field));
  const include = options.get("include", "Array", (value) => (Array.isArray(value) ? Array.from<unknown>(value) : undefined)) ?? [];
  for (const [index, field] of include.entries()) {
    if (typeof field !== "string") throw elementError(index, "string");
  }
  const unknown = include.find((field) => field !== "httpMetadata" && field !== "customMetadata");
  if (unknown !== undefined) throw new RangeError(`Unsupported include value ${unknown}`);
  const [withHttp, withCustom] = ["httpMetadata", "customMetadata"].map((field) => !flags.r2_list_honor_include || include.includes(field));
  return { limit: limit === NO_LIMIT ? undefined : limit, prefix, cursor, delimiter, startAfter, withHttp, withCustom };
}

export function elementError(index: number, type: string): TypeError {
  return new TypeError(`Incorrect type for array element ${index}: the provided value is not of type '${type}'.`);
}
