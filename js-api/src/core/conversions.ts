// Argument checks, in the words of workerd's bindings.
import { INSPECT, summarize } from "./summary.ts";

/** Passed to the constructors that Workers code may not call. It is no secret: see `GRANT`. */
export const INTERNAL: unique symbol = Symbol("internal");

export function assertInternal(key: unknown): void {
  if (key !== INTERNAL) throw new TypeError("Illegal constructor");
}

/** `position` counts from 1. */
export function parameterError(owner: string, method: string, position: number, type: string): TypeError {
  return new TypeError(`Failed to execute '${method}' on '${owner}': parameter ${position} is not of type '${type}'.`);
}

export function constructorParameterError(owner: string, position: number, type: string): TypeError {
  return new TypeError(`Failed to construct '${owner}': constructor parameter ${position} is not of type '${type}'.`);
}

export function isObject(value: unknown): value is object {
  return typeof value === "object" ? value !== null : typeof value === "function";
}

const interfacePrototypes = new WeakSet<object>();

/** The prototypes that have a string tag. Undefined once the Worker's date is known to be from before they had. */
let tagged: object[] | undefined = [];

export function removeStringTags(): void {
  for (const prototype of tagged ?? []) Reflect.deleteProperty(prototype, Symbol.toStringTag);
  tagged = undefined;
}

/** Whether `value` inherits from a class of the API. */
export function isInterfaceInstance(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype !== null && (interfacePrototypes.has(prototype) || isInterfaceInstance(prototype));
}

/** How libraries tell the runtime's objects from plain ones. */
const API_CLASS = Symbol.for("cloudflare:internal-class");

/** Gives a class what workerd's have: its name (the bundler may change it), a string tag and enumerable members. */
export function defineInterface(type: { readonly prototype: object }, name: string, tag = name): void {
  const { prototype } = type;
  interfacePrototypes.add(prototype);
  Object.defineProperty(type, "name", { value: name });
  for (const member of Object.getOwnPropertyNames(prototype)) {
    if (member !== "constructor") Object.defineProperty(prototype, member, { enumerable: true });
  }
  if (tagged !== undefined) {
    tagged.push(prototype);
    Object.defineProperty(prototype, Symbol.toStringTag, { value: tag, configurable: true });
  }
  Object.defineProperty(prototype, API_CLASS, { value: API_CLASS });
  Object.defineProperty(prototype, INSPECT, { value: summarize, writable: true, configurable: true });
}

/** `owner` names the dictionary, such as "RequestInitializerDict". */
export function fieldError(owner: string, field: string, type: string): TypeError {
  return new TypeError(
    `Incorrect type for the '${field}' field on '${owner}': the provided value is not of type '${type}'.`,
  );
}

/** An absent dictionary reads as an empty one. Undefined means that `value` is no dictionary. */
export function toDictionary<Fields extends object>(value: Fields | null | undefined): Partial<Fields> | undefined {
  if (value === undefined || value === null) return NO_FIELDS;
  return isObject(value) ? value : undefined;
}

const NO_FIELDS = Object.freeze(Object.create(null) as object);

/** For `value ?? raise(error)`. */
export function raise(error: unknown): never {
  throw error;
}

/** A string without lone surrogates. */
export function toUsvString(value: unknown): string {
  return `${value}`.toWellFormed();
}

/** Read-only, enumerable properties: what workerd gives to instances, and to classes as constants. */
export function defineReadonly(target: object, values: Readonly<Record<string, unknown>>): void {
  for (const name in values) {
    Object.defineProperty(target, name, { value: values[name], enumerable: true, configurable: true });
  }
}

export function illegalInvocation(): TypeError {
  return new TypeError(
    "Illegal invocation: function called with incorrect `this` reference. See " +
      "https://developers.cloudflare.com/workers/observability/errors/#illegal-invocation-errors for details.",
  );
}
