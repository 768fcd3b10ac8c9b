// Deep comparison, by the rules of `assert.deepStrictEqual` and of its partial form.
import { viewBytes } from "../../web/bytes.ts";
import { compareBytes } from "../buffer/methods.ts";
import types from "./types.ts";

const BOXES = [Number, String, Boolean, BigInt, Symbol];
const { propertyIsEnumerable, toString } = Object.prototype;

function enumerableKeys(value: object): (string | symbol)[] {
  const symbols = Object.getOwnPropertySymbols(value).filter((key) => propertyIsEnumerable.call(value, key));
  return [...Object.keys(value).slice(types.isTypedArray(value) ? (value as Uint8Array).length : 0), ...symbols];
}

class Comparison {
  /** The pairs being compared further up, which a cycle may take as equal. */
  readonly #open = new Map<object, Set<object>>();

  /** `isPartial` lets the actual value have more than the expected one. */
  constructor(readonly isPartial: boolean) {}

  equal(actual: unknown, expected: unknown): boolean {
    if (Object.is(actual, expected)) return true;
    if (typeof actual !== "object" || typeof expected !== "object" || actual === null || expected === null)
      return false;
    if (Object.getPrototypeOf(actual) !== Object.getPrototypeOf(expected)) return false;
    if (toString.call(actual) !== toString.call(expected)) return false;
    const partners = this.#open.get(actual) ?? new Set();
    if (partners.has(expected)) return true;
    this.#open.set(actual, partners.add(expected));
    const isEqual = this.#equalInside(actual, expected) && this.#equalProperties(actual, expected);
    partners.delete(expected);
    return isEqual;
  }

  #fits(actualCount: number, expectedCount: number): boolean {
    return this.isPartial ? actualCount >= expectedCount : actualCount === expectedCount;
  }

  #equalFields(actual: object, expected: object, keys: readonly PropertyKey[]): boolean {
    return keys.every((key) => this.equal(Reflect.get(actual, key), Reflect.get(expected, key)));
  }

  #equalProperties(actual: object, expected: object): boolean {
    const keys = enumerableKeys(expected);
    return (
      this.#fits(enumerableKeys(actual).length, keys.length) &&
      keys.every((key) => propertyIsEnumerable.call(actual, key)) &&
      this.#equalFields(actual, expected, keys)
    );
  }

  /** What the objects hold apart from their properties. */
  #equalInside(actual: object, expected: object): boolean {
    if (Array.isArray(actual)) return Array.isArray(expected) && this.#fits(actual.length, expected.length);
    if (types.isDate(actual)) return types.isDate(expected) && Object.is(+actual, +expected);
    if (types.isRegExp(actual)) return this.#equalFields(actual, expected, ["source", "flags", "lastIndex"]);
    if (actual instanceof Error) return this.#equalFields(actual, expected, ["name", "message"]);
    if (ArrayBuffer.isView(actual) || types.isAnyArrayBuffer(actual)) {
      return compareBytes(viewBytes(actual as ArrayBuffer), viewBytes(expected as ArrayBuffer)) === 0;
    }
    if (types.isSet(actual) || types.isMap(actual))
      return this.#equalEntries(actual as Set<unknown>, expected as Set<unknown>);
    if (!types.isBoxedPrimitive(actual)) return !types.isBoxedPrimitive(expected);
    const box = BOXES.find(({ name }) => types[`is${name}Object`](actual))!;
    const { valueOf } = box.prototype as { valueOf(): unknown };
    return types[`is${box.name}Object`](expected) && Object.is(valueOf.call(actual), valueOf.call(expected));
  }

  #equalEntries(actual: Set<unknown> | Map<unknown, unknown>, expected: Set<unknown> | Map<unknown, unknown>): boolean {
    if (!this.#fits(actual.size, expected.size)) return false;
    const unmatched = new Map(actual.entries());
    // Identical keys first, so that no lookalike takes their entries.
    const rest = [...expected.entries()].filter(
      ([key, value]) => !(unmatched.has(key) && this.equal(unmatched.get(key), value) && unmatched.delete(key)),
    );
    return rest.every((entry) => {
      const match = unmatched.entries().find((candidate) => this.#equalFields(candidate, entry, [0, 1]));
      return match !== undefined && unmatched.delete(match[0]);
    });
  }
}

export function isDeepStrictEqual(actual: unknown, expected: unknown): boolean {
  return new Comparison(false).equal(actual, expected);
}

export function isPartiallyEqual(actual: unknown, expected: unknown): boolean {
  return new Comparison(true).equal(actual, expected);
}

/** 1 is only in `actual`, -1 only in `expected`, and 0 in both. */
export type Edit = [kind: 1 | 0 | -1, item: string];

/** Past this many pairs of items, the parts that differ are given whole. */
const MAX_DIFF_CELLS = 16_000_000;

/** The fewest edits between two sequences. */
export function diff(actual: ArrayLike<string>, expected: ArrayLike<string>): Edit[] {
  const edits: Edit[] = [];
  let start = 0;
  for (; start < actual.length && actual[start] === expected[start]; start++) edits.push([0, actual[start]]);
  const [rows, columns] = [actual.length - start, expected.length - start];
  // The length of the longest common subsequence from each pair of positions on.
  const common = new Uint16Array(rows * columns > MAX_DIFF_CELLS ? 0 : (rows + 1) * (columns + 1));
  const at = (i: number, j: number): number => common[i * (columns + 1) + j] ?? 0;
  const isSame = (i: number, j: number): boolean =>
    i < rows && j < columns && actual[start + i] === expected[start + j];
  for (let i = rows - 1; i >= 0 && common.length > 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      common[i * (columns + 1) + j] = isSame(i, j) ? at(i + 1, j + 1) + 1 : Math.max(at(i + 1, j), at(i, j + 1));
    }
  }
  for (let i = 0, j = 0; i < rows || j < columns;) {
    if (isSame(i, j)) {
      edits.push([0, actual[start + i++]]);
      j++;
    } else if (j === columns || (i < rows && at(i + 1, j) >= at(i, j + 1))) edits.push([1, actual[start + i++]]);
    else edits.push([-1, expected[start + j++]]);
  }
  return edits;
}
