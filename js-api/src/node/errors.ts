// Node's coded errors, in workerd's words.
import { loadScript } from "./loader.ts";

export type CodedError = Error & { code: string };

function inspect(value: unknown, options?: object): string {
  return loadScript<typeof import("./util/inspect.ts")>("node/util/inspect.ts").inspect(value, options);
}

function toString(this: CodedError): string {
  return `${this.name} [${this.code}]: ${this.message}`;
}

export function nodeError(code: string, message: string, Type: ErrorConstructor = Error): CodedError {
  const error = Object.assign(new Type(message), { code, name: Type.name });
  return Object.defineProperty(error, "toString", { value: toString, writable: true, configurable: true });
}

function listOf(words: readonly string[]): string {
  return words.length > 2 ? `${words.slice(0, -1).join(", ")}, or ${words.at(-1)}` : words.join(" or ");
}

function describeExpected(expected: readonly string[]): string {
  const isType = (word: string): boolean => /^(string|[fF]unction|number|[oO]bject|boolean|bigint|symbol)$/.test(word);
  const isClass = (word: string): boolean => !isType(word) && /^[A-Z][A-Za-z0-9]*$/.test(word);
  const types = expected.filter(isType).map((word) => word.toLowerCase());
  const classes = expected.filter(isClass);
  const others = expected.filter((word) => !isType(word) && !isClass(word));
  if (classes.length > 0 && types.includes("object")) {
    types.splice(types.indexOf("object"), 1);
    classes.push("Object");
  }
  const phrases = [
    types.length > 0 && `${types.length > 1 ? "one " : ""}of type ${listOf(types)}`,
    classes.length > 0 && `an instance of ${listOf(classes)}`,
    others.length > 0 && `${others.length > 1 ? "one of " : /[A-Z]/.test(others[0]) ? "an " : ""}${listOf(others)}`,
  ];
  return phrases.filter(Boolean).join(" or ");
}

/** What follows "Received". */
export function describeReceived(value: unknown): string {
  if (value === undefined || value === null) return `${value}`;
  if (typeof value === "function" && value.name) return `function ${value.name}`;
  if (typeof value === "object") {
    return value.constructor?.name ? `an instance of ${value.constructor.name}` : inspect(value, { depth: -1 });
  }
  const shown = inspect(value);
  return `type ${typeof value} (${shown.length > 25 ? `${shown.slice(0, 25)}...` : shown})`;
}

function kindOf(name: string): string {
  return name.includes(".") ? "property" : "argument";
}

export function invalidArgType(name: string, expected: string | readonly string[], value: unknown): CodedError {
  const subject = name.endsWith(" argument") ? name : `"${name}" ${kindOf(name)}`;
  const message = `The ${subject} must be ${describeExpected([expected].flat())}. Received ${describeReceived(value)}`;
  return nodeError("ERR_INVALID_ARG_TYPE", message, TypeError);
}

export function invalidArgValue(name: string, value: unknown, reason = "is invalid", Type = TypeError): CodedError {
  return nodeError(
    "ERR_INVALID_ARG_VALUE",
    `The ${kindOf(name)} '${name}' ${reason}. Received ${inspect(value)}`,
    Type,
  );
}

export function outOfRange(name: string, range: string, value: unknown): CodedError {
  const isLarge = (typeof value === "bigint" || Number.isInteger(value)) && Math.abs(Number(value)) > 2 ** 32;
  const shown = isLarge ? inspect(value).replace(/\d(?=(\d{3})+n?$)/g, "$&_") : inspect(value);
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${shown}`;
  return Object.assign(new RangeError(message), { code: "ERR_OUT_OF_RANGE" });
}

export function invalidThis(type: string): CodedError {
  return nodeError("ERR_INVALID_THIS", `Value of "this" must be of type ${type}`, TypeError);
}

export function missingArgs(...names: string[]): CodedError {
  const quoted = names.map((name) => `"${name}"`);
  const list = quoted.length > 2 ? `${quoted.slice(0, -1).join(", ")}, and ${quoted.at(-1)}` : quoted.join(" and ");
  return nodeError(
    "ERR_MISSING_ARGS",
    `The ${list} argument${names.length > 1 ? "s" : ""} must be specified`,
    TypeError,
  );
}

export function unknownEncoding(encoding: unknown): CodedError {
  return nodeError("ERR_UNKNOWN_ENCODING", `Unknown encoding: ${encoding}`, TypeError);
}

export function methodNotImplemented(name: string): CodedError {
  return nodeError("ERR_METHOD_NOT_IMPLEMENTED", `The ${name} method is not implemented`);
}

/** Functions that throw as they do in workerd, which lacks them too. `names` are separated by spaces. */
export function unimplemented(owner: string, names: string): Record<string, () => never> {
  const refusal = (name: string) =>
    function (): never {
      throw methodNotImplemented(owner === "" ? name : `${owner}.${name}`);
    };
  return Object.fromEntries(
    names.split(" ").map((name) => [name, Object.defineProperty(refusal(name), "name", { value: name })]),
  );
}

export class AbortError extends Error {
  code = "ABORT_ERR";
  override name = "AbortError";

  constructor(message = "The operation was aborted", options?: ErrorOptions) {
    super(message, options);
  }
}
