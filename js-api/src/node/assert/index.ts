// `node:assert`. Unlike the npm packages, workerd makes every comparison strict, and words failures its own way.
import { describeReceived, invalidArgType, missingArgs } from "../errors.ts";
import { isDeepStrictEqual, isPartiallyEqual } from "../util/compare.ts";
import { inspect } from "../util/inspect.ts";
import type { Callback } from "../validators.ts";
import { AssertionError, describeNotSame } from "./error.ts";
import * as exceptions from "./exceptions.ts";

type Check<Result> = (actual: unknown, expected: unknown) => Result;

function comparison(operator: string, holds: Check<boolean>, describe: Check<string | undefined>): Callback {
  return (...values) => {
    if (values.length < 2) throw missingArgs("actual", "expected");
    const [actual, expected, message] = values;
    if (!holds(actual, expected))
      throw new AssertionError({ message: message || describe(actual, expected), actual, expected, operator });
  };
}

function matching(operator: string, shouldMatch: boolean): Callback {
  const holds: Check<boolean> = (text, pattern) => {
    if (!(pattern instanceof RegExp)) throw invalidArgType("regexp", "RegExp", pattern);
    return (shouldMatch || typeof text === "string") && pattern.test(text as string) === shouldMatch;
  };
  return comparison(operator, holds, (text, pattern) =>
    typeof text === "string" || shouldMatch
      ? `actual: "${text}" expected to ${shouldMatch ? "" : "not "}match: "${pattern}"`
      : `The "string" argument must be of type string. Received ${describeReceived(text)}`,
  );
}

function ok(...values: unknown[]): void {
  if (values.length === 0) throw new AssertionError({ message: "No value argument passed to `assert.ok()`" });
  const [actual, message] = values;
  if (!actual) throw new AssertionError({ message, actual, expected: true, operator: "==" });
}

function fail(message?: unknown): never {
  if (message !== undefined && message !== null && typeof message !== "string") throw message;
  throw Object.assign(new AssertionError({ message: message ?? "Failed", operator: "fail" }), {
    generatedMessage: !message,
  });
}

function ifError(actual: unknown): void {
  if (actual === undefined || actual === null) return;
  const { message, constructor } = actual as Error;
  const shown = typeof message === "string" ? message || constructor?.name : inspect(actual);
  throw new AssertionError({
    message: `ifError got unwanted exception: ${shown}`,
    actual,
    expected: null,
    operator: "ifError",
  });
}

const strictEqual = comparison("strictEqual", Object.is, describeNotSame);
const deepStrictEqual = comparison("deepStrictEqual", isDeepStrictEqual, () => undefined);
const notStrictEqual = comparison(
  "notStrictEqual",
  (actual, expected) => !Object.is(actual, expected),
  () => "Expected actual to be strictly unequal to expected",
);
const notDeepStrictEqual = comparison(
  "notDeepStrictEqual",
  (actual, expected) => !isDeepStrictEqual(actual, expected),
  () => "Expected actual to not be deeply strictly equal to expected",
);

const assertions = {
  ...exceptions,
  AssertionError,
  deepEqual: deepStrictEqual,
  deepStrictEqual,
  doesNotMatch: matching("doesNotMatch", false),
  equal: strictEqual,
  fail,
  ifError,
  match: matching("match", true),
  notDeepEqual: notDeepStrictEqual,
  notDeepStrictEqual,
  notEqual: notStrictEqual,
  notStrictEqual,
  ok,
  partialDeepStrictEqual: comparison(
    "partialDeepStrictEqual",
    isPartiallyEqual,
    () => "Expected actual to be partially deeply strictly equal to expected",
  ),
  strict: ok,
  strictEqual,
};

function Assert(): void {}
Object.assign(Assert.prototype, assertions);

export default Object.assign(ok, assertions, { Assert });
