// `DurableObjectClass`: one of the Worker's classes with its `props`, from which facets are made.
import { assertInternal, defineInterface, INTERNAL, isObject } from "../core/conversions.ts";
import { defineExternal } from "../rpc/externals.ts";

export interface ClassParts {
  readonly className: string;
  readonly props: unknown;
}

export let partsOfClass: (value: unknown) => ClassParts | undefined;

export class DurableObjectClass {
  readonly #parts: ClassParts;

  constructor(key: unknown, parts: ClassParts) {
    assertInternal(key);
    this.#parts = parts;
  }

  static {
    partsOfClass = (value) => (isObject(value) && #parts in value ? value.#parts : undefined);
  }
}
defineInterface(DurableObjectClass, "DurableObjectClass");

defineExternal<DurableObjectClass, ClassParts>({
  matches: (value): value is DurableObjectClass => partsOfClass(value) !== undefined,
  pack: (type) => partsOfClass(type)!,
  unpack: (parts) => new DurableObjectClass(INTERNAL, parts),
});
