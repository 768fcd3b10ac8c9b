// The assertions about what a function throws or a promise rejects with.
import { describeReceived, invalidArgType, invalidArgValue, nodeError } from "../errors.ts";
import { isDeepStrictEqual } from "../util/compare.ts";
import { inspect } from "../util/inspect.ts";
import type { Callback } from "../validators.ts";
import { AssertionError } from "./error.ts";

/** Nothing, if there was no exception. */
type Outcome = { thrown: unknown } | undefined;

function run(action: unknown): Outcome {
  if (typeof action !== "function") throw invalidArgType("fn", "function", action);
  try {
    action();
    return undefined;
  } catch (thrown) {
    return { thrown };
  }
}

async function settle(action: unknown): Promise<Outcome> {
  const promise = (typeof action === "function" ? action() : action) as PromiseLike<unknown> | undefined;
  if (typeof promise?.then === "function")
    return promise.then(
      () => undefined,
      (thrown: unknown) => ({ thrown }),
    );
  if (typeof action !== "function") throw invalidArgType("promiseFn", ["function", "Promise"], action);
  const message = `Expected instance of Promise to be returned from the "promiseFn" function but got ${describeReceived(promise)}.`;
  throw nodeError("ERR_INVALID_RETURN_VALUE", message, TypeError);
}

function isErrorClass(value: unknown): value is ErrorConstructor {
  return value === Error || (typeof value === "function" && value.prototype instanceof Error);
}

/** Says why `thrown` is not what was expected, if it is not. */
function findMismatch(thrown: unknown, expected: unknown, operator: string): string | undefined {
  const fields = Object(thrown) as Record<string, unknown>;
  if (typeof expected === "function") {
    if (expected.prototype !== undefined && thrown instanceof expected) return undefined;
    if (isErrorClass(expected)) {
      const received = `Received "${fields.constructor?.name}"\n\nError message:\n\n${fields.message}`;
      return `The error is expected to be an instance of "${expected.name}". ${received}`;
    }
    const verdict = (expected as Callback)(thrown);
    if (verdict === true) return undefined;
    const received = `Received ${inspect(verdict)}\n\nCaught error:\n\n${thrown}`;
    return `The ${operator === "rejects" ? '"validate" ' : ""}validation function is expected to return "true". ${received}`;
  }
  if (expected instanceof RegExp) {
    if (expected.test(String(thrown))) return undefined;
    return `The input did not match the regular expression ${expected}. Input:\n\n'${String(thrown)}'\n`;
  }
  for (const key of [...Object.keys(expected ?? {}), ...(expected instanceof Error ? ["name", "message"] : [])]) {
    if (thrown === null || thrown === undefined) return "object is expected to thrown, but got null";
    if (fields !== thrown) return `object is expected to thrown, but got ${typeof thrown}: ${String(thrown)}`;
    if (!(key in fields)) return `A key in the expected object is missing: ${key}`;
    const [actual, wanted] = [fields[key], Reflect.get(expected as object, key)];
    if (typeof actual === "string" && wanted instanceof RegExp) {
      if (!wanted.test(actual)) return `actual: "${actual}" expected to match: "${wanted}"`;
    } else if (!isDeepStrictEqual(actual, wanted)) {
      return new AssertionError({ actual, expected: wanted, operator: "deepStrictEqual" }).message;
    }
  }
  return undefined;
}

function expectException(operator: string, outcome: Outcome, expected: unknown, message: unknown): void {
  if (typeof expected === "string" && message === undefined) {
    if (outcome !== undefined && (Object(outcome.thrown).message ?? outcome.thrown) === expected) {
      const subject = `error ${outcome.thrown === expected ? "" : "message "}"${expected}"`;
      const text = `The "error/message" argument is ambiguous. The ${subject} is identical to the message.`;
      throw nodeError("ERR_AMBIGUOUS_ARGUMENT", text, TypeError);
    }
    [expected, message] = [undefined, expected];
  } else if (expected !== undefined && expected !== null && Object(expected) !== expected) {
    throw invalidArgType("error", ["Function", "Error", "RegExp", "Object"], expected);
  } else if (expected?.constructor === Object && Object.keys(expected).length === 0) {
    throw invalidArgValue("error", expected, "may not be an empty object");
  }
  const kind = typeof expected === "function" && expected.prototype !== undefined ? ` (${expected.name})` : "";
  const missing = `Missing expected ${operator === "throws" ? "exception" : "rejection"}${kind}${message ? `: ${message}` : "."}`;
  const problem = outcome === undefined ? missing : findMismatch(outcome.thrown, expected, operator);
  if (problem === undefined) return;
  const error = new AssertionError({ message: problem, actual: outcome?.thrown, expected, operator });
  throw Object.assign(error, { generatedMessage: !message });
}

function expectNone(operator: string, outcome: Outcome, expected: unknown, message: unknown): void {
  if (outcome === undefined) return;
  const { thrown } = outcome;
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (findMismatch(thrown, expected, operator) !== undefined) throw thrown;
  const heading = `Got unwanted exception${message ? `: ${message}` : "."}`;
  throw new AssertionError({ message: `${heading}\nActual message: "${Object(thrown).message}"`, operator });
}

export function throws(action: unknown, expected?: unknown, message?: unknown): void {
  expectException("throws", run(action), expected, message);
}

export async function rejects(action: unknown, expected?: unknown, message?: unknown): Promise<void> {
  expectException("rejects", await settle(action), expected, message);
}

export function doesNotThrow(action: unknown, expected?: unknown, message?: unknown): void {
  expectNone("doesNotThrow", run(action), expected, message);
}

export async function doesNotReject(action: unknown, expected?: unknown, message?: unknown): Promise<void> {
  expectNone("doesNotReject", await settle(action), expected, message);
}
