// `URL`. The url crate parses and normalizes; the parts are cut from its result when they are asked for.
import { constructorParameterError, defineInterface, parameterError } from "../core/conversions.ts";
import { declareOps } from "../core/ops.ts";
import { linkSearchParams, URLSearchParams } from "./url-search-params.ts";

export { isURLSearchParams, URLSearchParams } from "./url-search-params.ts";

const Parsed = { Unchanged: 0, Changed: 1, Invalid: 2 } as const;
const Setter = {
  Hash: 0,
  Host: 1,
  Hostname: 2,
  Password: 3,
  Pathname: 4,
  Port: 5,
  Protocol: 6,
  Search: 7,
  Username: 8,
};

const ops = declareOps<{
  op_url_parse(href: string, offsets: Uint32Array): number;
  op_url_parse_with_base(href: string, base: string, offsets: Uint32Array): number;
  op_url_reparse(href: string, setter: number, value: string, offsets: Uint32Array): number;
  op_url_get_serialization(): string;
}>();

let scratch: Uint32Array | undefined;

function offsets(): Uint32Array {
  return (scratch ??= new Uint32Array(new ArrayBuffer(32)));
}

function parsedHref(status: number, input: string): string | undefined {
  if (status === Parsed.Invalid) return undefined;
  const href = status === Parsed.Unchanged ? input : ops.op_url_get_serialization();
  if (!href.includes("^")) return href;
  // The standard has come to escape "^" in paths, and the crate does not yet.
  return href.replace(/^[^:]*:\/[^?#]*/, (upToQuery) => upToQuery.replaceAll("^", "%5E"));
}

/** The commonest URLs, which the parser would return unchanged. Matching one costs a fraction of parsing it. */
const PLAINLY_NORMAL = new RegExp(
  [
    /^https?:\/\//,
    // No "xn--", and a last label that cannot be a number.
    /(?:(?:[a-z\d]+(?:-[a-z\d]+)*\.)*[a-z][a-z\d]*(?:-[a-z\d]+)*|127\.0\.0\.1)/,
    /(?::(?!80\/|443\/)(?:[1-9]\d{0,3}|[1-5]\d{4}))?/,
    // No segment that could be "." or "..".
    /(?:\/(?!\.|%2[eE])[\w.~!$&'()*+,;=:@%-]*)+/,
    /(?:\?[\w.~!$&()*+,;=:@%/?-]*)?$/,
  ]
    .map((part) => part.source)
    .join(""),
);
const MAX_PLAIN_LENGTH = 2048;

/** The normal form of a URL, or undefined if it is not one. */
export function normalizeUrl(input: string, base?: string): string | undefined {
  if (base === undefined && input.length <= MAX_PLAIN_LENGTH && PLAINLY_NORMAL.test(input)) return input;
  const status =
    base === undefined ? ops.op_url_parse(input, offsets()) : ops.op_url_parse_with_base(input, base, offsets());
  return parsedHref(status, input);
}

function normalizeArguments(input: unknown, base: unknown): string | undefined {
  return normalizeUrl(`${input}`, base === undefined ? undefined : `${base}`);
}

const TUPLE_ORIGIN = /^(?:https?|wss?|ftp):$/;

export class URL {
  #href = "";
  /** After the scheme and any "//". */
  #authorityStart = 0;
  #pathStart = 0;
  /** Where the "?" is, or else where the path ends. */
  #queryStart = 0;
  #hashStart = 0;
  #searchParams: URLSearchParams | undefined;

  constructor(input: string | URL, base?: string | URL) {
    if (arguments.length === 0) throw constructorParameterError("URL", 1, "USVString");
    const href = normalizeArguments(input, base);
    if (href === undefined) throw new TypeError("Invalid URL string.");
    this.#adopt(href);
  }

  static canParse(input: string, base?: string): boolean {
    if (arguments.length === 0) throw parameterError("URL", "canParse", 1, "USVString");
    return normalizeArguments(input, base) !== undefined;
  }

  static parse(input: string, base?: string): URL | null {
    if (arguments.length === 0) throw parameterError("URL", "parse", 1, "USVString");
    const href = normalizeArguments(input, base);
    return href === undefined ? null : new URL(href);
  }

  static createObjectURL(): never {
    throw new Error("URL.createObjectURL() is not implemented");
  }

  static revokeObjectURL(): never {
    throw new Error("URL.revokeObjectURL() is not implemented");
  }

  get origin(): string {
    const protocol = this.#protocol();
    if (TUPLE_ORIGIN.test(protocol)) return `${protocol}//${this.#host()}`;
    const inner = protocol === "blob:" ? URL.parse(this.#pathname()) : null;
    return inner !== null && inner.#protocol().startsWith("http") ? inner.origin : "null";
  }

  get href(): string {
    return this.#href;
  }

  set href(value: string) {
    const href = normalizeUrl(`${value}`);
    if (href === undefined) {
      throw new TypeError(
        "Failed to set the 'href' property on 'URL': the provided value is not of type 'valid URL string'.",
      );
    }
    this.#adopt(href);
    this.#refreshSearchParams();
  }

  get protocol(): string {
    return this.#protocol();
  }

  set protocol(value: string) {
    this.#set(Setter.Protocol, value);
  }

  get username(): string {
    return this.#credentials()[0];
  }

  set username(value: string) {
    this.#set(Setter.Username, value);
  }

  get password(): string {
    return this.#credentials()[1] ?? "";
  }

  set password(value: string) {
    this.#set(Setter.Password, value);
  }

  get host(): string {
    return this.#host();
  }

  set host(value: string) {
    this.#set(Setter.Host, value);
  }

  get hostname(): string {
    const host = this.#host();
    return host.slice(0, portColon(host));
  }

  set hostname(value: string) {
    this.#set(Setter.Hostname, value);
  }

  get port(): string {
    const host = this.#host();
    return host.slice(portColon(host) + 1);
  }

  set port(value: string) {
    this.#set(Setter.Port, value);
  }

  get pathname(): string {
    return this.#pathname();
  }

  set pathname(value: string) {
    this.#set(Setter.Pathname, value);
  }

  get search(): string {
    return this.#hashStart - this.#queryStart > 1 ? this.#href.slice(this.#queryStart, this.#hashStart) : "";
  }

  set search(value: string) {
    this.#set(Setter.Search, value);
    this.#refreshSearchParams();
  }

  get hash(): string {
    return this.#href.length - this.#hashStart > 1 ? this.#href.slice(this.#hashStart) : "";
  }

  set hash(value: string) {
    this.#set(Setter.Hash, value);
  }

  get searchParams(): URLSearchParams {
    if (this.#searchParams === undefined) {
      this.#searchParams = new URLSearchParams();
      this.#refreshSearchParams();
    }
    return this.#searchParams;
  }

  toJSON(): string {
    return this.#href;
  }

  toString(): string {
    return this.#href;
  }

  /** `href` is in normal form, where each delimiter is escaped in the parts that come before it. */
  #adopt(href: string): void {
    const hashStart = indexBefore(href, "#", 0, href.length);
    const queryStart = indexBefore(href, "?", 0, hashStart);
    const afterScheme = href.indexOf(":") + 1;
    const hasAuthority = href.startsWith("//", afterScheme);
    this.#href = href;
    this.#hashStart = hashStart;
    this.#queryStart = queryStart;
    this.#authorityStart = hasAuthority ? afterScheme + 2 : afterScheme;
    this.#pathStart = hasAuthority ? indexBefore(href, "/", afterScheme + 2, queryStart) : afterScheme;
  }

  #set(setter: number, value: unknown): void {
    const text = `${value}`;
    const href = this.#href;
    this.#adopt(parsedHref(ops.op_url_reparse(href, setter, text, offsets()), href) ?? href);
  }

  #protocol(): string {
    return this.#href.slice(0, this.#href.indexOf(":") + 1);
  }

  #credentials(): string[] {
    const authority = this.#href.slice(this.#authorityStart, this.#pathStart);
    return authority.slice(0, Math.max(authority.indexOf("@"), 0)).split(":");
  }

  #host(): string {
    const authority = this.#href.slice(this.#authorityStart, this.#pathStart);
    return authority.slice(authority.indexOf("@") + 1);
  }

  #pathname(): string {
    const path = this.#href.slice(this.#pathStart, this.#queryStart);
    // Without a host, "/." keeps a path that starts with "//" from being read as one.
    return path.startsWith("/.//") ? path.slice(2) : path;
  }

  #refreshSearchParams(): void {
    if (this.#searchParams === undefined) return;
    linkSearchParams(this.#searchParams, this.#href.slice(this.#queryStart + 1, this.#hashStart), (query) => {
      const href = this.#href;
      this.#adopt(href.slice(0, this.#queryStart) + (query && `?${query}`) + href.slice(this.#hashStart));
    });
  }
}
defineInterface(URL, "URL");

function indexBefore(text: string, delimiter: string, start: number, end: number): number {
  const index = text.indexOf(delimiter, start);
  return index < 0 || index > end ? end : index;
}

/** The host's length if it has no port. */
function portColon(host: string): number {
  return indexBefore(host, ":", host.indexOf("]") + 1, host.length);
}
