// Node's argument checks.
import type { AbortSignal } from "../web/abort.ts";
import { invalidArgType, invalidArgValue, outOfRange } from "./errors.ts";

export type Callback = (...values: unknown[]) => unknown;

export function validateString(value: unknown, name: string): asserts value is string {
  if (typeof value !== "string") throw invalidArgType(name, "string", value);
}

export function validateNumber(value: unknown, name: string): asserts value is number {
  if (typeof value !== "number") throw invalidArgType(name, "number", value);
}

export function validateBoolean(value: unknown, name: string): asserts value is boolean {
  if (typeof value !== "boolean") throw invalidArgType(name, "boolean", value);
}

export function validateFunction(value: unknown, name: string): asserts value is Callback {
  if (typeof value !== "function") throw invalidArgType(name, "Function", value);
}

export function validateObject(value: unknown, name: string): asserts value is object {
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw invalidArgType(name, "Object", value);
}

export function validateInteger(
  value: unknown,
  name: string,
  min = Number.MIN_SAFE_INTEGER,
  max = Number.MAX_SAFE_INTEGER,
): asserts value is number {
  validateNumber(value, name);
  if (!Number.isInteger(value)) throw outOfRange(name, "an integer", value);
  if (value < min || value > max) throw outOfRange(name, `>= ${min} && <= ${max}`, value);
}

export function validateOneOf<Choice>(
  value: unknown,
  name: string,
  choices: readonly Choice[],
): asserts value is Choice {
  if (choices.includes(value as Choice)) return;
  const shown = choices.map((choice) => (typeof choice === "string" ? `'${choice}'` : String(choice)));
  throw invalidArgValue(name, value, `must be one of: ${shown.join(", ")}`);
}

/** No signal passes too. */
export function validateAbortSignal(value: unknown, name: string): asserts value is AbortSignal | undefined {
  if (value !== undefined && (typeof value !== "object" || value === null || !("aborted" in value))) {
    throw invalidArgType(name, "AbortSignal", value);
  }
}
