// The API classes that can be serialized, each of which registers its own layout.
import type { HostTag } from "./format.ts";
import type { ValueReader } from "./value-reader.ts";
import type { ValueWriter } from "./value-writer.ts";

export interface HostType<Instance extends object = object> {
  readonly tag: HostTag;
  readonly prototype: Instance;
  write(value: Instance, writer: ValueWriter): void;
  read(reader: ValueReader): Instance;
}

const hostTypes: HostType[] = [];

export function defineHostType<Instance extends object>(type: HostType<Instance>): void {
  hostTypes.push(type);
}

export function hostTypeOf(value: object): HostType | undefined {
  return hostTypes.find(({ prototype }) => Object.prototype.isPrototypeOf.call(prototype, value));
}

export function hostTypeTagged(wanted: number): HostType | undefined {
  return hostTypes.find(({ tag }) => tag === wanted);
}
