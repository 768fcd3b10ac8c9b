// `node:url`: unenv's copy of the old API, with what it gets wrong replaced.
import { toUnicode } from "unenv/node/punycode";
import legacy from "unenv/node/url";
import { URL, URLSearchParams } from "../web/url.ts";
import { invalidArgType, invalidArgValue, missingArgs, nodeError } from "./errors.ts";
import { requireNodeModule } from "./loader.ts";
import { validateObject, validateString } from "./validators.ts";

function domainToASCII(...values: unknown[]): string {
  if (values.length === 0) throw missingArgs("domain");
  return URL.parse(`ws://${values[0]}`)?.hostname ?? "";
}

function domainToUnicode(...values: unknown[]): string {
  return toUnicode(domainToASCII(...values));
}

function isUrl(value: unknown): value is URL {
  const { href, protocol, auth, path } = Object(value) as Record<string, unknown>;
  return !!href && !!protocol && auth === undefined && path === undefined;
}

function fileURLToPath(input: unknown, options?: { windows?: boolean }): string {
  const url = typeof input === "string" ? new URL(input) : input;
  if (!isUrl(url)) throw invalidArgType("path", ["string", "URL"], url);
  if (url.protocol !== "file:") throw nodeError("ERR_INVALID_URL_SCHEME", "The URL must be of scheme file", TypeError);
  const { hostname, pathname } = url;
  const badPath = (rule: string): Error => nodeError("ERR_INVALID_FILE_URL_PATH", `File URL path ${rule}`, TypeError);
  if (!options?.windows) {
    if (hostname !== "")
      throw nodeError("ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux', TypeError);
    if (/%2f/i.test(pathname)) throw badPath("must not include encoded / characters");
    return decodeURIComponent(pathname);
  }
  if (/%2f|%5c/i.test(pathname)) throw badPath("must not include encoded \\ or / characters");
  const path = decodeURIComponent(pathname.replaceAll("/", "\\"));
  if (hostname !== "") return `\\\\${domainToUnicode(hostname)}${path}`;
  if (!/^\\[a-z]:/i.test(path)) throw badPath("must be absolute");
  return path.slice(1);
}

function pathToFileURL(path: unknown, options?: { windows?: boolean }): URL {
  validateString(path, "filepath");
  const windows = options?.windows;
  const toUrl = (host: string, rest: string): URL => {
    const escape = (unit: string): string => `%${unit.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
    return new URL(
      `file://${host}${(windows ? rest.replaceAll("\\", "/") : rest).replace(/[%\t\n\r "#?[\\\]^|~]/g, escape)}`,
    );
  };
  if (windows && path.startsWith("\\\\")) {
    const [, host, rest] = /^\\\\(?:\?\\UNC\\)?([^\\]*)(.*)/s.exec(path)!;
    if (rest === "") throw invalidArgValue("path", path, "Missing UNC resource path");
    if (host === "") throw invalidArgValue("path", path, "Empty UNC servername");
    return toUrl(host, rest);
  }
  const resolved = requireNodeModule<{ resolve(path: string): string }>(windows ? "path/win32" : "path")!.resolve(path);
  const ending = windows ? /[\\/]$/ : /\/$/;
  return toUrl("", ending.test(path) && !ending.test(resolved) ? `${resolved}/` : resolved);
}

function format(url: unknown, options?: Record<"auth" | "fragment" | "search" | "unicode", unknown>): string {
  if (!(url instanceof URL)) return legacy.format(url as string);
  if (options) validateObject(options, "options");
  const shown = new URL(url.href);
  if (!(options?.auth ?? true)) shown.username = shown.password = "";
  if (!(options?.fragment ?? true)) shown.hash = "";
  if (!(options?.search ?? true)) shown.search = "";
  return options?.unicode ? shown.href.replace(shown.hostname, () => toUnicode(shown.hostname)) : shown.href;
}

export default {
  ...legacy,
  domainToASCII,
  domainToUnicode,
  fileURLToPath,
  format,
  pathToFileURL,
  toPathIfFileURL: (value: unknown): unknown => (isUrl(value) ? fileURLToPath(value) : value),
  URL,
  URLSearchParams,
};
