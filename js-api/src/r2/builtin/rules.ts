// R2's limits, errors, conditions and ranges.
import { core } from "ext:core/mod.js";
import type { Checksum, Condition, Range, Span } from "../wire.ts";
import { HASHES } from "../wire.ts";

const MAX_KEY_BYTES = 1024;
const MAX_METADATA_BYTES = 8192;
/** Of one put or part: 5 GiB less 5 MiB. */
export const MAX_BODY_BYTES = 5115 * 1024 * 1024;

const REFUSALS = {
  internal: "We encountered an internal error. Please try again. (10001)",
  tooSmall: "Your proposed upload is smaller than the minimum allowed object size. (10011)",
  tooLarge: "Your proposed upload exceeds the maximum allowed object size. (100100)",
  metadata: "Your metadata headers exceed the maximum allowed metadata size. (10012)",
  key: "The specified object name is not valid. (10020)",
  limit: "MaxKeys params must be positive integer <= 1000. (10022)",
  noUpload: "The specified multipart upload does not exist. (10024)",
  noPart: "One or more of the specified parts could not be found. (10025)",
  range: "The requested range is not satisfiable (10039)",
  unevenParts: "There was a problem with the multipart upload. (10048)",
  noCustomerKey: "The object is encrypted with a customer-provided key, so ssecKey must be given.",
  wrongCustomerKey: "The ssecKey is not the one that the object is encrypted with.",
  needlessCustomerKey: "The multipart upload was created without ssecKey, so its parts cannot have one.",
  brokenStream: "",
} as const;

/** The caller's mistake, which goes back to it as a result and so is not logged. */
export class Refusal {
  constructor(readonly text: string) {}
}

export function refuse(reason: keyof typeof REFUSALS): never {
  throw new Refusal(REFUSALS[reason]);
}

export function checkKey(key: string): void {
  if (core.byteLength(key) > MAX_KEY_BYTES) refuse("key");
}

export function checkCustomMetadata(json: string): void {
  if (2 * json.length <= MAX_METADATA_BYTES) return;
  const texts = Object.entries(JSON.parse(json) as Record<string, string>).flat();
  const sizeBytes = texts.reduce((sum, text) => sum + text.length * (/[\u0100-\uffff]/.test(text) ? 2 : 1), 0);
  if (sizeBytes > MAX_METADATA_BYTES) refuse("metadata");
}

export function checkChecksum([hash, provided]: Checksum, actual: string): void {
  if (provided === actual) return;
  const { name } = HASHES[hash];
  throw new Refusal(
    `The ${name} checksum you specified did not match what we received.\n` +
      `You provided a ${name} checksum with value: ${provided}\nActual ${name} was: ${actual} (10037)`,
  );
}

/** As in HTTP, a condition on the tag takes the place of its counterpart on the time. */
export function holds(condition: Condition | undefined, object: { etag: string; uploadedMs: number } | undefined): boolean {
  if (condition === undefined) return true;
  const { matches, doesNotMatch, beforeMs, afterMs, inSeconds } = condition;
  if (object === undefined) return matches === undefined && afterMs === undefined;
  const tag = `"${object.etag}"`;
  const round = (timeMs: number): number => (inSeconds ? Math.floor(timeMs / 1000) : timeMs);
  const uploaded = round(object.uploadedMs);
  const isUnchanged = matches?.some((it) => it === "*" || it === tag) ?? (beforeMs === undefined || uploaded < round(beforeMs));
  const isChanged = doesNotMatch?.every((it) => it !== "*" && it !== tag && it !== `W/${tag}`) ?? (afterMs === undefined || uploaded > round(afterMs));
  return isUnchanged && isChanged;
}

/** Undefined unless the header asks for exactly one range that the object has. */
function spanOfHeader(header: string, size: number): Span | undefined {
  const spans: Span[] = [];
  for (const range of /^ *bytes *=(.*)$/is.exec(header)?.[1].split(",") ?? []) {
    const [, first, last] = /^(\d+)? *- *(\d+)?$/.exec(range.trim()) ?? [];
    if (first === undefined && +last === 0) continue;
    const [start, end] = first === undefined ? [size - +last, size] : [+first, Math.min(+(last ?? size) + 1, size)];
    if (!(start >= 0 && start < end)) return undefined;
    spans.push([start, end - start]);
  }
  return spans.length === 1 ? spans[0] : undefined;
}

export function spanOf(range: Range | string | undefined, size: number): Span {
  if (range === undefined) return [0, size];
  if (typeof range === "string") return spanOfHeader(range, size) ?? [0, size];
  const offset = range.suffix === undefined ? (range.offset ?? 0) : Math.max(size - range.suffix, 0);
  const length = Math.min(range.length ?? size, size - offset);
  return Number.isInteger(offset) && Number.isInteger(length) && offset >= 0 && length > 0 ? [offset, length] : refuse("range");
}
