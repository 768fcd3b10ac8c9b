// multipart/form-data, as lenient and as strict as workerd reads it.
import { flags } from "../core/flags.ts";
import { blobBytes, makeFile } from "./blob.ts";
import { type Bytes, concatBytes } from "./bytes.ts";
import { decodeUtf8, encodeUtf8 } from "./encoding.ts";
import type { FormValue } from "./form-data.ts";
import type { Pair } from "./pairs.ts";

const LF = 0x0a;
const CR = 0x0d;
const DASH = 0x2d;

function quote(text: string): string {
  if (text.endsWith("\\")) throw new TypeError("Name or filename can't end with backslash");
  return `"${text.replaceAll("\\", "\\\\").replaceAll('"', "%22").replaceAll("\n", "%0A")}"`;
}

function randomBoundary(): string {
  return Array.from({ length: 32 }, () => Math.floor(Math.random() * 16).toString(16)).join("");
}

export function encodeMultipart(pairs: readonly Pair<FormValue>[]): { bytes: Bytes; boundary: string } {
  const boundary = randomBoundary();
  const pieces: Bytes[] = [];
  let text = "";
  for (const [name, value] of pairs) {
    text += `--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}`;
    if (typeof value === "string") {
      text += `\r\n\r\n${value}\r\n`;
    } else {
      text += `; filename=${quote(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}\r\n\r\n`;
      pieces.push(encodeUtf8(text), blobBytes(value));
      text = "\r\n";
    }
  }
  pieces.push(encodeUtf8(`${text}--${boundary}--`));
  return { bytes: concatBytes(pieces), boundary };
}

/** Where `needle` next starts, or the end of `bytes`. */
function find(bytes: Bytes, needle: Bytes, from: number): number {
  for (let at = bytes.indexOf(needle[0], from); at >= 0; at = bytes.indexOf(needle[0], at + 1)) {
    let matched = 1;
    while (matched < needle.length && bytes[at + matched] === needle[matched]) matched++;
    if (matched === needle.length) return at;
  }
  return bytes.length;
}

/** The length of the line break at `at`, or 0. */
function lineBreakAt(bytes: Bytes, at: number): number {
  return bytes[at] === LF ? 1 : bytes[at] === CR && bytes[at + 1] === LF ? 2 : 0;
}

function findContent(bytes: Bytes, from: number): number {
  for (let at = bytes.indexOf(LF, from); at >= 0; at = bytes.indexOf(LF, at + 1)) {
    const blankLine = lineBreakAt(bytes, at + 1);
    if (blankLine > 0) return at + 1 + blankLine;
  }
  throw new TypeError("No multipart message header termination found.");
}

function parseHeaders(text: string): Map<string, string> {
  const headers = new Map<string, string>();
  for (const line of text.trimEnd().split(/\r?\n(?![ \t])/)) {
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*(.*)$/s.exec(line) ?? [];
    if (name !== undefined) headers.set(name.toLowerCase(), value.replace(/[\r\n]/g, " "));
    else if (line !== "") throw new TypeError("FormData part had invalid headers.");
  }
  return headers;
}

function parseDisposition(header: string | undefined): { name: string; filename: string | undefined } {
  if (header === undefined) throw new TypeError("No valid Content-Disposition header found in FormData part.");
  const kind = /^\s*([\w-]+)\s*/.exec(header);
  if (kind === null) throw new TypeError("Invalid Content-Disposition header found in FormData part.");
  if (kind[1] !== "form-data") {
    throw new TypeError(
      'Content-Disposition header for FormData part must have the value "form-data", possibly followed by ' +
        `parameters. Got: "${kind[1]}"`,
    );
  }
  const parameters = new Map<string, string>();
  for (const [, key, value] of header.slice(kind[0].length).matchAll(/;\s*([\w-]+)\s*=\s*"((?:[^"\\]|\\.)+)"\s*/gsy)) {
    parameters.set(key, value.replace(/\\(.)/gs, "$1"));
  }
  const name = parameters.get("name");
  if (name === undefined) throw new TypeError("Content-Disposition header in FormData part is missing a name.");
  return { name, filename: parameters.get("filename") };
}

export function parseMultipart(bytes: Bytes, boundary: string): Pair<FormValue>[] {
  const delimiter = encodeUtf8(`\n--${boundary}`);
  // Only line starts are tried, which keeps the search linear whatever the boundary.
  const opensBody = delimiter.subarray(1).every((byte, index) => bytes[index] === byte);
  let at = (opensBody ? -1 : find(bytes, delimiter, 0)) + delimiter.length;
  if (at >= bytes.length) throw new TypeError("No initial boundary string (or you have a truncated message).");
  const pairs: Pair<FormValue>[] = [];
  while (bytes[at] !== DASH || bytes[at + 1] !== DASH) {
    const headersStart = at + lineBreakAt(bytes, at);
    if (headersStart === at) throw new TypeError("Boundary string was not succeeded by CRLF, LF, or '--'.");
    const start = findContent(bytes, headersStart);
    const headers = parseHeaders(decodeUtf8(bytes.subarray(headersStart, start)));
    const { name, filename } = parseDisposition(headers.get("content-disposition"));
    const end = find(bytes, delimiter, start);
    at = end + delimiter.length;
    if (at >= bytes.length) throw new TypeError("No subsequent boundary string after multipart message.");
    const content = bytes.subarray(start, bytes[end - 1] === CR ? end - 1 : end);
    const isText = filename === undefined || !flags.formdata_parser_supports_files;
    pairs.push([name, isText ? decodeUtf8(content) : makeFile(content, filename, headers.get("content-type") ?? "")]);
  }
  return pairs;
}
