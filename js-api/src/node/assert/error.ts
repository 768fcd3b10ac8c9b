// `AssertionError`, and the messages that show how two values differ.
import { diff } from "../util/compare.ts";
import { inspect } from "../util/inspect.ts";
import { validateObject } from "../validators.ts";

function show(value: unknown): string {
  const options = {
    compact: true,
    customInspect: false,
    depth: 1000,
    maxArrayLength: Infinity,
    showProxy: false,
    showHidden: false,
    sorted: true,
    getters: true,
  };
  return inspect(value, options);
}

/** `marks` are for a line of `actual` alone, of `expected` alone, and of both. */
function diffLines(actual: string, expected: string, marks: readonly [string, string, string]): string {
  const edits = diff(actual.split("\n"), expected.split("\n"));
  return edits.map(([kind, line]) => marks[kind === 1 ? 0 : kind === -1 ? 1 : 2] + line).join("\n");
}

export function describeNotSame(actual: unknown, expected: unknown): string {
  const areTexts = typeof actual === "string" && typeof expected === "string";
  const [left, right] = areTexts ? [actual, expected] : [inspect(actual), inspect(expected)];
  if (left === right)
    return `Values have the same structure but are not reference-equal:\n\n${left.replace(/^/gm, "    ")}\n`;
  const lines = diffLines(left, right, ["-   ", "+   ", "    "]);
  return `Values are not strictly equal:\n\n\n[Diff] Actual / Expected\n\n\n${lines}\n${areTexts ? "\n" : ""}`;
}

function describeFailure(actual: unknown, expected: unknown, operator: unknown): string {
  const [left, right] = [show(actual), show(expected)];
  if (operator !== "deepStrictEqual" && operator !== "strictEqual") return `${left} ${operator} ${right}`;
  if (left === right) return `Values identical but not reference-equal:\n\n${left}\n`;
  const heading = `Expected values to be strictly ${operator === "strictEqual" ? "equal" : "deep-equal"}:`;
  const width = (left + right).includes("\n") ? Infinity : left.length + right.length;
  if (width <= 12 && Object(actual) !== actual && Object(expected) !== expected)
    return `${heading}\n\n${left} !== ${right}\n`;
  const column = width > 12 && width < 80 ? left.split("").findIndex((unit, i) => unit !== right[i]) : 0;
  const pointer = column > 2 ? `\n  ${" ".repeat(column)}^` : "";
  return `${heading}\n+ actual - expected\n\n${diffLines(left, right, ["+ ", "- ", "  "])}${pointer}`;
}

export interface Failure {
  message?: unknown;
  actual?: unknown;
  expected?: unknown;
  operator?: string;
}

export class AssertionError extends Error {
  generatedMessage: boolean;
  code = "ERR_ASSERTION";

  constructor(failure: Failure) {
    validateObject(failure, "options");
    const { message, actual, expected, operator } = failure;
    super(message === undefined || message === null ? describeFailure(actual, expected, operator) : String(message));
    this.generatedMessage = !message;
    Object.assign(this, { actual, expected, operator });
  }

  override toString(): string {
    return `${this.name} [${this.code}]: ${this.message}`;
  }
}
Object.defineProperty(AssertionError.prototype, "name", {
  value: "AssertionError",
  writable: true,
  configurable: true,
});
