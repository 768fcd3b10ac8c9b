// `node:util`.
import { flags } from "../../core/flags.ts";
import { console } from "../../web/console.ts";
import { TextDecoder, TextEncoder } from "../../web/encoding.ts";
import { invalidArgType, unimplemented } from "../errors.ts";
import { requireNodeModule } from "../loader.ts";
import { validateAbortSignal, validateBoolean, validateInteger, validateOneOf, validateString } from "../validators.ts";
import { diff as findEdits, type Edit, isDeepStrictEqual } from "./compare.ts";
import * as functions from "./functions.ts";
import * as formatting from "./inspect.ts";
import * as mime from "./mime.ts";
import * as systemErrors from "./system-errors.ts";
import types from "./types.ts";

const { format, inspect } = formatting;

function styleText(
  style: unknown,
  text: unknown,
  options: { validateStream?: unknown; stream?: unknown } = {},
): string {
  const { validateStream = true, stream } = options;
  validateString(text, "text");
  validateBoolean(validateStream, "options.validateStream");
  if (
    validateStream &&
    stream !== undefined &&
    !["pipe", "write", "getReader", "getWriter"].some((key) => key in Object(stream))
  ) {
    throw invalidArgType("stream", ["ReadableStream", "WritableStream", "Stream"], stream);
  }
  const codes = [style]
    .flat()
    .filter((name) => name !== "none")
    .map((name) => {
      if (typeof name !== "string" || !inspect.colors[name]) validateOneOf(name, "format", Object.keys(inspect.colors));
      return inspect.colors[name as string]!;
    });
  // No stream of a Worker's is a terminal.
  return validateStream ? text : codes.reduceRight((inner, [on, off]) => `\x1b[${on}m${inner}\x1b[${off}m`, text);
}

function parseEnv(text: unknown): Record<string, string> {
  validateString(text, "content");
  const assignments = /^[ \t]*(?:export )?([^#=\s][^=\n]*)=[ \t]*(?:(["'`])([^]*?)\2|([^#\n]*)).*/gm;
  return Object.fromEntries(
    Array.from(text.replaceAll("\r", "").matchAll(assignments), ([, name, quote, quoted, bare]) => [
      name.trim(),
      quote === '"' ? quoted.replaceAll("\\n", "\n") : (quoted ?? bare.trimEnd()),
    ]),
  );
}

async function aborted(signal: unknown, resource: unknown): Promise<unknown> {
  if (signal === undefined) throw invalidArgType("signal", "AbortSignal", signal);
  validateAbortSignal(signal, "signal");
  if (Object(resource) !== resource) throw invalidArgType("resource", "Object", resource);
  return signal!.aborted
    ? undefined
    : new Promise((resolve) => signal!.addEventListener("abort", resolve, { once: true }));
}

function getCallSites(count: unknown = 10): object[] {
  if (typeof count === "object") count = 10;
  validateInteger(count, "frameCount", 1, 200);
  const places = `${new Error().stack}`.matchAll(/^ {4}at (?:(.*?) \()?(.*):(\d+):(\d+)\)?$/gm);
  return [...places].slice(0, count).map(([, functionName = "", scriptName, line, column]) => ({
    functionName,
    scriptName,
    lineNumber: +line,
    columnNumber: +column,
    column: +column,
  }));
}

function diff(actual: string | string[], expected: string | string[]): Edit[] {
  if (actual === expected) return [];
  for (const [name, value] of Object.entries({ actual, expected }))
    for (const item of [value].flat()) validateString(item, name);
  return findEdits(actual, expected);
}

function log(...values: unknown[]): void {
  const [, day, month, , time] = new Date().toUTCString().split(" ");
  console.log("%s - %s", `${+day} ${month} ${time}`, format(...values));
}

/** Node 23 removed these. */
const OLD_CHECKS: Record<string, (value: unknown) => boolean> = {
  isBoolean: (value) => typeof value === "boolean",
  isBuffer: (value) => value instanceof requireNodeModule<{ Buffer: typeof Uint8Array }>("buffer")!.Buffer,
  isDate: types.isDate,
  isError: types.isNativeError,
  isFunction: (value) => typeof value === "function",
  isNull: (value) => value === null,
  isNullOrUndefined: (value) => value === null || value === undefined,
  isNumber: (value) => typeof value === "number",
  isObject: (value) => typeof value === "object" && value !== null,
  isPrimitive: (value) => Object(value) !== value,
  isRegExp: types.isRegExp,
  isString: (value) => typeof value === "string",
  isSymbol: (value) => typeof value === "symbol",
  isUndefined: (value) => value === undefined,
};

const util: Record<string, unknown> = {
  ...functions,
  ...formatting,
  ...mime,
  ...systemErrors,
  ...unimplemented("", "_errnoException _exceptionWithHostPort setTraceSigInt"),
  _extend: (target: object, source: unknown) => (typeof source === "object" ? Object.assign(target, source) : target),
  aborted,
  debug: functions.debuglog,
  diff,
  getCallSite: getCallSites,
  getCallSites,
  isArray: Array.isArray,
  isDeepStrictEqual,
  log,
  parseEnv,
  styleText,
  TextDecoder,
  TextEncoder,
  toUSVString: (text: unknown) => `${text}`.toWellFormed(),
  types,
};
for (const [name, check] of Object.entries(OLD_CHECKS))
  util[name] = flags.remove_nodejs_compat_eol_v23 ? undefined : check;
for (const name of ["parseArgs", "transferableAbortController", "transferableAbortSignal"]) {
  util[name] = (): never => {
    throw new Error(`node:util ${name} is not implemented`);
  };
}

export default util;
