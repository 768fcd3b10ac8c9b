// Headers as they travel: one string with "\n<name in lower case>:<value>" for each. Copying and forwarding are free.
// A `key` is the start of a header's line, up to its value.

export const CONTENT_ENCODING = "\ncontent-encoding:";
export const CONTENT_LENGTH = "\ncontent-length:";
export const CONTENT_TYPE = "\ncontent-type:";
export const SET_COOKIE = "\nset-cookie:";
export const TRANSFER_ENCODING = "\ntransfer-encoding:";

const NOT_IN_NAME = /[\0- \x7f()<>@,;:\\"/[\]?={}]/;
const NEEDS_CARE = /^[\t ]|[\0\r\n\ud800-\udfff]|[\t ]$/;

const MAX_REMEMBERED_KEYS = 512;
const MAX_REMEMBERED_NAME_LENGTH = 64;
const keys = new Map<string, string>();

export function keyOf(name: string): string {
  const known = keys.get(name);
  if (known !== undefined) return known;
  if (NOT_IN_NAME.test(name)) throw new TypeError("Invalid header name.");
  const key = `\n${name.toLowerCase()}:`;
  if (keys.size === MAX_REMEMBERED_KEYS) keys.clear();
  if (name.length <= MAX_REMEMBERED_NAME_LENGTH) keys.set(name, key);
  return key;
}

export function normalizeValue(value: string): string {
  if (!NEEDS_CARE.test(value)) return value;
  let [start, end] = [0, value.length];
  while (start < end && "\t\r\n ".includes(value[start])) start++;
  while (start < end && "\t\r\n ".includes(value[end - 1])) end--;
  const trimmed = value.slice(start, end);
  if (["\0", "\r", "\n"].some((banned) => trimmed.includes(banned))) throw new TypeError("Invalid header value.");
  return trimmed.toWellFormed();
}

/** Where the line or field that includes `from` ends. */
export function lineEnd(text: string, from: number): number {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

export function valuesOf(lines: string, key: string): string[] {
  const values: string[] = [];
  for (let at = lines.indexOf(key); at >= 0; ) {
    const end = lineEnd(lines, at + key.length);
    values.push(lines.slice(at + key.length, end));
    at = lines.indexOf(key, end);
  }
  return values;
}

export function valueOf(lines: string, key: string): string | null {
  const at = lines.indexOf(key);
  if (at < 0) return null;
  const end = lineEnd(lines, at + key.length);
  return lines.includes(key, end) ? valuesOf(lines, key).join(", ") : lines.slice(at + key.length, end);
}

export function without(lines: string, key: string): string {
  let kept = "";
  let from = 0;
  for (let at; (at = lines.indexOf(key, from)) >= 0; from = lineEnd(lines, at + key.length)) {
    kept += lines.slice(from, at);
  }
  return from === 0 ? lines : kept + lines.slice(from);
}

export function withDefault(lines: string, key: string, value: string): string {
  return lines.includes(key) ? lines : lines + key + value;
}

export function splitLines(lines: string): [name: string, value: string][] {
  const pairs: [string, string][] = [];
  for (let at = 0; at < lines.length; ) {
    const colon = lines.indexOf(":", at);
    const name = lines.slice(at + 1, colon);
    at = lineEnd(lines, colon);
    pairs.push([name, lines.slice(colon + 1, at)]);
  }
  return pairs;
}

/** Sorted by name, with the values of one name joined, except for those of `separateName`. */
export function toPairs(lines: string, separateName: string | undefined): [string, string][] {
  const pairs = splitLines(lines).sort((a, b) => (a[0] < b[0] ? -1 : a[0] > b[0] ? 1 : 0));
  const joined: [string, string][] = [];
  for (const pair of pairs) {
    const last = joined.at(-1);
    if (last?.[0] === pair[0] && pair[0] !== separateName) last[1] += `, ${pair[1]}`;
    else joined.push(pair);
  }
  return joined;
}
