// Instances with read-only own properties, for classes of which one call makes thousands. Others use `defineReadonly`.
import { declareOps } from "./ops.ts";

/** Takes the properties' values. One that is a function is called with the instance at the first read, for the value. */
export type ReadonlyConstructor = new (...values: unknown[]) => object;

const ops = declareOps<{ op_readonly_constructor(className: string, names: readonly string[]): ReadonlyConstructor }>();

/** Calls an op, so not for a module's top level. */
export function readonlyConstructor(className: string, prototype: object, names: readonly string[]): ReadonlyConstructor {
  const native = ops.op_readonly_constructor(className, names);
  native.prototype = prototype;
  return native;
}

/** A subclass adds its private fields to the object that it is given. */
export class Adopter {
  constructor(object: object) {
    return object;
  }
}
