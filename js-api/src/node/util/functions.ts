// The parts of `node:util` that wrap functions and classes.
import { console } from "../../web/console.ts";
import { invalidArgType, nodeError } from "../errors.ts";
import { nextTick } from "../process/for-packages.ts";
import { type Callback, validateFunction } from "../validators.ts";
import { format } from "./inspect.ts";

const CUSTOM = Symbol.for("nodejs.util.promisify.custom");
const RESULT_NAMES = Symbol.for("nodejs.util.promisify.custom.args");

export function promisify(original: unknown): Callback {
  validateFunction(original, "original");
  const mark = (promised: Callback): Callback =>
    Object.defineProperty(promised, CUSTOM, { value: promised, configurable: true });
  const custom: unknown = Reflect.get(original, CUSTOM);
  if (custom) {
    validateFunction(custom, "util.promisify.custom");
    return mark(custom);
  }
  const names = Reflect.get(original, RESULT_NAMES) as string[] | undefined;
  function promised(this: unknown, ...values: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      (original as Callback).call(this, ...values, (error: unknown, ...results: unknown[]) => {
        if (error) reject(error);
        else if (names && results.length > 1) resolve(Object.fromEntries(names.map((name, i) => [name, results[i]])));
        else resolve(results[0]);
      });
    });
  }
  Object.setPrototypeOf(promised, Object.getPrototypeOf(original));
  return Object.defineProperties(mark(promised), Object.getOwnPropertyDescriptors(original));
}
promisify.custom = CUSTOM;

export function callbackify(original: unknown): Callback {
  validateFunction(original, "original");
  function called(this: unknown, ...values: unknown[]): void {
    const last = values.pop();
    validateFunction(last, "last argument");
    const done = last.bind(this);
    const falsy = (reason: unknown): Error =>
      Object.assign(nodeError("ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), { reason });
    ((original as Callback).apply(this, values) as Promise<unknown>).then(
      (result) => nextTick(done, null, result),
      (reason: unknown) => nextTick(done, reason || falsy(reason)),
    );
  }
  const descriptors = Object.getOwnPropertyDescriptors<object>(original) as PropertyDescriptorMap;
  if (typeof descriptors.length?.value === "number") descriptors.length.value++;
  if (typeof descriptors.name?.value === "string") descriptors.name.value += "Callbackified";
  return Object.defineProperties(called, descriptors);
}

export function inherits(child?: { prototype: object }, parent?: { prototype?: object }): void {
  if (child === undefined || child === null) throw invalidArgType("ctor", "Function", child);
  if (parent === undefined || parent === null) throw invalidArgType("superCtor", "Function", parent);
  if (parent.prototype === undefined) throw invalidArgType("superCtor.prototype", "Object", undefined);
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

/** workerd gives no warning. */
export function deprecate(original: unknown): unknown {
  return original;
}

/** As in workerd, every section is on. */
export function debuglog(section: string, onFirstUse?: (logger: Callback) => void): Callback {
  const write: Callback = (...values) => console.log(`${section.toUpperCase()}: ${format(...values)}\n`);
  const logger: Callback = (...values) => {
    const notify = onFirstUse;
    onFirstUse = undefined;
    if (typeof notify === "function") notify(write);
    write(...values);
  };
  return Object.assign(logger, { enabled: true });
}
